// What a command of enqctl is, and how it reads its command line.
#pragma once

#include "common/config/config.h"

typedef enum {
    EXIT_DONE = 0,
    EXIT_REFUSED = 1,
    EXIT_USAGE = 2,
    EXIT_UNREACHABLE = 3, // Or the outcome is unknown.
    EXIT_LIMIT = 4,
    // `run` passes its command's status on, so its own are ones that commands seldom use. They are
    // those of sysexits.h and of timeout(1).
    EXIT_RUN_UNREACHABLE = 69,
    EXIT_RUN_HELD_ELSEWHERE = 75,
    EXIT_RUN_STOPPED = 124,
    EXIT_RUN_NOT_STARTED = 125,
    EXIT_RUN_CANNOT_EXECUTE = 126,
    EXIT_RUN_NOT_FOUND = 127,
} ExitCode;

typedef struct {
    const char *name;  // With its dashes: "--owner".
    const char *value; // What the help calls its value: "ID". NULL for a switch.
    const char *help;
} Option;

typedef struct {
    const char *purpose;
    const char *line;
} Example;

typedef struct Ctl Ctl;

// The help, the man page and the completion are all made from this.
typedef struct {
    const char *name;        // One word, or two: "replica adopt".
    const char *operands;    // For the usage line: "NAME ARG". NULL if it takes none.
    const char *summary;     // One line, without a full stop.
    const char *description; // Sentences, wrapped for you; "\n" starts a paragraph. May be NULL.
    const Option *options;   // Ends with {0}. May be NULL.
    const Example *examples; // Ends with {0}.
    size_t operands_min, operands_max;
    bool takes_pairs;        // The operands are NAME ARG pairs, so an ARG may look like KEY=VALUE.
    bool takes_program;      // What follows `--` is `program`, not operands.
    bool accepts_bad_config; // Runs without config_report.
    int (*run)(Ctl *ctl);    // Returns the exit code.
} Command;

typedef struct {
    const Option *option;
    const char *value;
} GivenOption;

// One run of the program.
struct Ctl {
    const char *program_name;
    const Command *command;
    Config *config;
    bool json;
    uint32_t timeout_ms;
    char **operands;
    size_t operand_count;
    char **program; // Ends with NULL. NULL if there was no `--`.
    const char **assignments;
    size_t assignment_count;
    GivenOption *given;
    size_t given_count;
    Arena arena; // Lasts until the program ends.
};

extern const Option global_options[];
// enqctl's commands, in the order of the help. Ends with NULL.
extern const Command *const commands[];

// The whole of enqctl.
int ctl_main(int argc, char **argv);
// The whole of a program that is one command, such as ensmon. It is named as the command is.
int ctl_main_single(const Command *command, int argc, char **argv);

// Reports the profile's problems, and ends the program if one is an error.
void ctl_check_config(Ctl *ctl);

// These take the option's name with its dashes. A bad value ends the program with EXIT_USAGE.
bool option_given(const Ctl *ctl, const char *name);
const char *option_text(const Ctl *ctl, const char *name, const char *fallback);
uint64_t option_number(Ctl *ctl, const char *name, uint64_t fallback, uint64_t min, uint64_t max);
// Reads seconds ("2", "0.25"), or a time with units ("15m", "1h30m").
uint64_t option_duration_ms(Ctl *ctl, const char *name, uint64_t fallback_ms, uint64_t max_ms);

// The same for operands; `what` names the value in the error.
uint64_t parse_number(Ctl *ctl, const char *what, const char *text, uint64_t min, uint64_t max);
uint64_t parse_duration_ms(Ctl *ctl, const char *what, const char *text, uint64_t max_ms);
// A copy with a wildcard for each `@`.
const char *with_wildcards(const char *text, Arena *arena);
// The lock argument that `text` means: with --generic, each `@` is a wildcard.
const char *parse_argument(Ctl *ctl, const char *text);

// A string that lasts until the program ends.
__attribute__((format(printf, 2, 3))) char *ctl_format(Ctl *ctl, const char *format, ...);
