#include "deploy/enqctl/frame/help.h"

#include <stdio.h>

enum {
    LINE_COLUMNS = 80,
    TERM_COLUMNS = 26,
};

const char *const exit_code_meanings[] = {
    [EXIT_DONE] = "Done",
    [EXIT_REFUSED] = "Refused; for status, running but not serving",
    [EXIT_USAGE] = "Bad usage or input",
    [EXIT_UNREACHABLE] = "Unreachable, or the outcome is unknown",
    [EXIT_LIMIT] = "A limit was hit",
};

const Command enqctl_overview = {
    .name = "enqctl",
    .operands = "COMMAND ...",
    .summary = "Take locks in an enq cluster, and inspect, repair and test it",
    .description =
        "enqctl reads the same settings as enqserver, to find the servers and its "
        "certificate. The command line wins over the profile, and the profile over the "
        "DEFAULT.PFL beside it. Options may stand before or after the command. A time is "
        "in seconds, or has one of the units ms, s, m, h and d.",
    .examples =
        (const Example[]){
            {"Lock one order", "enqctl lock VBAK 0000004711 --owner alice"},
            {"Look at a cluster", "enqctl -H enq1,enq2 status"},
            {"Read about one command", "enqctl lock --help"},
            {0},
        },
};

// The cursor stands at `indent`.
static void print_wrapped(const char *text, int indent) {
    int column = indent;
    while (*text) {
        int length = (int)strcspn(text, " \n");
        if (column > indent && column + 1 + length > LINE_COLUMNS)
            column = printf("\n%*s", indent, "") - 1;
        column += printf("%s%.*s", column > indent ? " " : "", length, text);
        text += length;
        if (*text && *text++ == '\n' && *text)
            column = printf("\n\n%*s", indent, "") - 2;
    }
    putchar('\n');
}

static void print_term(const char *name, const char *value, const char *meaning) {
    int column = printf("  %s%s%s", name, value ? " " : "", value ? value : "");
    if (column > TERM_COLUMNS - 2)
        column = printf("\n") - 1;
    printf("%*s", TERM_COLUMNS - column, "");
    print_wrapped(meaning, TERM_COLUMNS);
}

static void print_options(const char *heading, const Option *options) {
    printf("\n%s:\n", heading);
    for (const Option *option = options; option->name; option++)
        print_term(option->name, option->value, option->help);
}

static void print_examples(const Example *examples) {
    puts("\nExamples:");
    for (const Example *example = examples; example && example->line; example++)
        printf("  # %s\n  %s\n", example->purpose, example->line);
}

void help_print_overview(void) {
    printf("Usage: enqctl " GLOBAL_USAGE " %s\n\n%s.\n\nCommands:\n", enqctl_overview.operands,
           enqctl_overview.summary);
    for (const Command *const *command = commands; *command; command++)
        print_term((*command)->name, NULL, (*command)->summary);
    print_options("Options, before or after the command", global_options);
    puts("\nExit codes:");
    for (int code = EXIT_DONE; code <= EXIT_LIMIT; code++)
        printf("  %d  %s\n", code, exit_code_meanings[code]);
    print_examples(enqctl_overview.examples);
}

void help_print_command(const char *program_name, const Command *command) {
    bool is_program = strcmp(program_name, command->name) == 0;
    printf("Usage: %s " GLOBAL_USAGE "%s%s%s%s\n\n%s.\n", program_name, is_program ? "" : " ",
           is_program ? "" : command->name, command->operands ? " " : "",
           command->operands ? command->operands : "", command->summary);
    if (command->description) {
        putchar('\n');
        print_wrapped(command->description, 0);
    }
    if (command->options)
        print_options("Options", command->options);
    print_options("General options", global_options);
    print_examples(command->examples);
}
