// From argv to a running command.
#include "common/base/memory.h"
#include "deploy/enqctl/frame/help.h"
#include "deploy/enqctl/frame/output.h"

#include <errno.h>
#include <stdlib.h>

enum {
    TIMEOUT_MS_DEFAULT = 10000
};

const Option global_options[] = {
    {"-H", "HOST[:PORT][,...]", "The servers; default enq/serverhost, or 127.0.0.1"},
    {"-I", "NN", "The instance number, for port 32NN"},
    {"--json", NULL, "Print one JSON document"},
    {"--timeout", "SECONDS", "How long to try; default 10"},
    {"--help", NULL, "Print help"},
    {"--version", NULL, "Print the version"},
    {0},
};

typedef struct {
    Ctl *ctl;
    char **next;
    bool options_ended;
    bool wants_help;
    // The first one. It is reported at the end, when --json and --help are known.
    const char *mistake;
} Parser;

static void note_mistake(Parser *parser, const char *mistake) {
    if (!parser->mistake)
        parser->mistake = mistake;
}

// Sets `attached` to the value in `--name=VALUE` or `-HVALUE`.
static const Option *find_option(const Option *options, const char *word, const char **attached) {
    for (const Option *option = options; option && option->name; option++) {
        size_t length = strlen(option->name);
        if (strncmp(word, option->name, length) != 0)
            continue;
        const char *rest = word + length;
        if (*rest && *rest != '=' && !(length == 2 && option->value))
            continue;
        *attached = *rest ? rest + (*rest == '=') : NULL;
        return option;
    }
    return NULL;
}

static bool expects_argument(const Ctl *ctl) {
    return ctl->command && ctl->command->takes_pairs && ctl->operand_count % 2 == 1;
}

// False if the word is no known option.
static bool take_option(Parser *parser, const char *word) {
    Ctl *ctl = parser->ctl;
    const char *value = NULL;
    const Option *own = ctl->command ? find_option(ctl->command->options, word, &value) : NULL;
    const Option *option = own ? own : find_option(global_options, word, &value);
    if (!option)
        return false;
    if (option->value && !value && *parser->next)
        value = *parser->next++;
    if (own && option_given(ctl, option->name))
        note_mistake(parser, ctl_format(ctl, "%s is given twice", option->name));
    else if (option->value && !value)
        note_mistake(parser, ctl_format(ctl, "%s needs a value: %s", option->name, option->value));
    else if (!option->value && value)
        note_mistake(parser, ctl_format(ctl, "%s takes no value", option->name));
    else
        ctl->given[ctl->given_count++] = (GivenOption){option, value};
    return true;
}

static void take_command(Parser *parser, const char *word) {
    Ctl *ctl = parser->ctl;
    const char *two_words = ctl_format(ctl, "%s %s", word, *parser->next ? *parser->next : "");
    const char *hint = "";
    for (const Command *const *command = commands; *command; command++) {
        bool takes_two = strcmp((*command)->name, two_words) == 0;
        if (takes_two || strcmp((*command)->name, word) == 0) {
            ctl->command = *command;
            parser->next += takes_two;
            return;
        }
        if (*word && strstr((*command)->name, word))
            hint = ctl_format(ctl, " (did you mean '%s'?)", (*command)->name);
    }
    note_mistake(parser, ctl_format(ctl, "unknown command '%s'%s", word, hint));
}

static void take_dashed(Parser *parser, char *word) {
    Ctl *ctl = parser->ctl;
    if (strcmp(word, "--") == 0 && ctl->command) {
        parser->options_ended = true;
        if (ctl->command->takes_program)
            ctl->program = parser->next;
    } else if (!strcmp(word, "--help") || !strcmp(word, "-help") || !strcmp(word, "-h")) {
        parser->wants_help = true;
    } else if (take_option(parser, word)) {
        return;
    } else if (expects_argument(ctl) && word[1] != '-') {
        ctl->operands[ctl->operand_count++] = word;
    } else {
        note_mistake(parser, ctl_format(ctl, "unknown option '%s'", word));
    }
}

static void take_word(Parser *parser, char *word) {
    Ctl *ctl = parser->ctl;
    if (!parser->options_ended && word[0] == '-' && word[1])
        take_dashed(parser, word);
    else if (!parser->options_ended && !expects_argument(ctl) && config_is_assignment(word))
        ctl->assignments[ctl->assignment_count++] = word;
    else if (ctl->command)
        ctl->operands[ctl->operand_count++] = word;
    else if (strcmp(word, "help") == 0)
        parser->wants_help = true;
    else if (!parser->mistake)
        take_command(parser, word);
}

static void check_operands(Parser *parser) {
    Ctl *ctl = parser->ctl;
    const Command *command = ctl->command;
    if (ctl->operand_count > command->operands_max)
        note_mistake(parser,
                     ctl_format(ctl, "unexpected '%s'", ctl->operands[command->operands_max]));
    else if (ctl->operand_count < command->operands_min || expects_argument(ctl))
        note_mistake(parser, ctl_format(ctl, "%s needs %s", command->name, command->operands));
}

void ctl_check_config(Ctl *ctl) {
    if (config_report(ctl->config, ctl->program_name))
        return;
    const Problem *problem = ctl->config->profile.problems;
    while (problem && !problem->is_error)
        problem = problem->next;
    if (ctl->json)
        print_json(json_pack("{ss so}", "result", "invalid", "message",
                             json_of_string(problem ? problem->message : "")));
    exit(EXIT_USAGE);
}

static void load_config(Ctl *ctl) {
    const char *hosts = option_text(ctl, "-H", NULL);
    const char *instance = option_text(ctl, "-I", NULL);
    if (hosts)
        ctl->assignments[ctl->assignment_count++] = ctl_format(ctl, "enq/serverhost=%s", hosts);
    if (instance)
        ctl->assignments[ctl->assignment_count++] = ctl_format(ctl, "enq/serverinst=%s", instance);
    ctl->config = config_load(PROGRAM_TOOL, ctl->assignments, ctl->assignment_count);
    if (!ctl->command->accepts_bad_config)
        ctl_check_config(ctl);
}

static int run_parsed(Parser *parser) {
    Ctl *ctl = parser->ctl;
    ctl->json = option_given(ctl, "--json");
    if (parser->wants_help && ctl->command) {
        help_print_command(ctl->program_name, ctl->command);
        return EXIT_DONE;
    }
    if (parser->wants_help && !parser->mistake) {
        help_print_overview();
        return EXIT_DONE;
    }
    if (option_given(ctl, "--version")) {
        printf("%s %s\n", ctl->program_name, ENQ_VERSION);
        return EXIT_DONE;
    }
    if (ctl->command)
        check_operands(parser);
    else
        note_mistake(parser, "no command is given");
    if (parser->mistake)
        ctl_fail_usage(ctl, "%s; see --help", parser->mistake);

    ctl->timeout_ms = option_duration_ms(ctl, "--timeout", TIMEOUT_MS_DEFAULT, WAIT_MS_MAX);
    if (ctl->timeout_ms == 0)
        ctl_fail_usage(ctl, "--timeout must be above 0");
    load_config(ctl);
    return ctl->command->run(ctl);
}

static int run(Ctl *ctl, int argc, char **argv) {
    size_t capacity = (size_t)argc + 1;
    ctl->operands = arena_allocate(&ctl->arena, capacity * sizeof *ctl->operands);
    ctl->assignments = arena_allocate(&ctl->arena, capacity * sizeof *ctl->assignments);
    ctl->given = arena_allocate(&ctl->arena, capacity * sizeof *ctl->given);
    Parser parser = {.ctl = ctl, .next = argv + (argc > 0)};
    while (*parser.next && !ctl->program)
        take_word(&parser, *parser.next++);

    int code = run_parsed(&parser);
    if (fflush(stdout) != 0 || ferror(stdout)) {
        ctl_note(ctl, "cannot write the output: %s", strerror(errno));
        code = code ? code : EXIT_UNREACHABLE;
    }
    if (ctl->config)
        config_free(ctl->config);
    arena_free(&ctl->arena);
    return code;
}

int ctl_main(int argc, char **argv) {
    return run(&(Ctl){.program_name = "enqctl"}, argc, argv);
}

int ctl_main_single(const Command *command, int argc, char **argv) {
    return run(&(Ctl){.program_name = command->name, .command = command}, argc, argv);
}
