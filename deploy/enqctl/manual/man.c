#include "common/base/memory.h"
#include "common/config/settings.h"
#include "deploy/enqctl/manual/manual.h"

#include <ctype.h>
#include <stdio.h>

#define DAEMON_HABITS                                                                              \
    "\nIt stays in the foreground, and stops cleanly on SIGTERM. The command line wins over the "  \
    "profile, and the profile over the DEFAULT.PFL beside it. A bad setting ends it with exit "    \
    "status 2. --help shows each default on this machine."

static const Command server = {
    .name = "enqserver",
    .summary = "The enqueue server of an enq lock cluster",
    .description =
        "enqserver holds the lock table and answers clients, but only once a change exists twice. "
        "With enq/replication=store the second copy is a file. With enq/replication=tcp it is in an "
        "enqreplicator: the server then starts as a standby, and serves once the replicator has "
        "granted it an epoch." DAEMON_HABITS,
    .examples =
        (const Example[]){
            {"Serve on loopback from a store", "enqserver"},
            {"Join a cluster that enqctl setup has laid out", "enqserver pf=/etc/enq/enq.pfl"},
            {0},
        },
};

static const Command replicator = {
    .name = "enqreplicator",
    .summary = "The replication server of an enq lock cluster",
    .description = "enqreplicator dials every host in enq/serverhost, keeps the second copy of the "
                   "lock table, and decides which server serves. One replicator is the replica; "
                   "any other is a spare until it is adopted." DAEMON_HABITS,
    .examples = (const Example[]){{"Replicate two servers on loopback",
                                   "enqreplicator enq/serverhost=127.0.0.1,127.0.0.2"},
                                  {0}},
};

static const Command web = {
    .name = "enqctl-web",
    .summary = "The program behind enqctl web",
    .description = "It is not meant to be run directly. See the command web in enqctl(1).",
};

typedef struct {
    const Command *command;
    int section; // 8 for the daemons, which have settings in place of options.
} Page;

static const Page pages[] = {
    {&enqctl_overview, 1}, {&ensmon_command, 1}, {&enqt_command, 1}, {&web, 1},
    {&server, 8},          {&replicator, 8},
};

// Each line of `text` becomes a paragraph. `before` is roff.
static void put(const char *before, const char *text, const char *after) {
    printf("%s\\&", before);
    for (; *text; text++) {
        const char *escape = *text == '\\'   ? "\\e"
                             : *text == '-'  ? "\\-"
                             : *text == '\'' ? "\\(aq"
                             : *text == '\n' ? "\n.PP\n\\&"
                                             : NULL;
        if (escape)
            fputs(escape, stdout);
        else
            putchar(*text);
    }
    fputs(after, stdout);
}

static void put_options(const Option *options) {
    for (const Option *option = options; option && option->name; option++) {
        put(".TP\n\\fB", option->name, "\\fR");
        if (option->value)
            put(" \\fI", option->value, "\\fR");
        put("\n", option->help, ".\n");
    }
}

static void put_examples(const Example *examples) {
    for (const Example *example = examples; example && example->line; example++) {
        put(".PP\n", example->purpose, ":\n");
        put(".RS 4\n\\fB", example->line, "\\fR\n.RE\n");
    }
}

static void put_commands(void) {
    puts(".SH COMMANDS");
    for (const Command *const *each = commands; *each; each++) {
        const Command *command = *each;
        put(".SS ", command->name, "");
        put(" ", command->operands ? command->operands : "", "\n");
        put("", command->summary, ".\n");
        if (command->description)
            put("", command->description, "\n");
        put_options(command->options);
        put_examples(command->examples);
    }
    puts(".SH EXIT STATUS");
    for (int code = EXIT_DONE; code <= EXIT_LIMIT; code++)
        printf(".TP\n.B %d\n%s.\n", code, exit_code_meanings[code]);
}

static void put_settings(void) {
    puts(".SH SETTINGS");
    for (const Setting *setting = settings; setting < settings + setting_count; setting++) {
        for (size_t i = 0; i < SETTING_KEYS_MAX && setting->keys[i]; i++)
            put(i ? ", \\fB" : ".TP\n\\fB", setting->keys[i], "\\fR");
        put("\n", setting->meaning, ".\n");
        if (setting->fixed_default)
            put("Default: ", setting->fixed_default, ".\n");
    }
}

static void put_page(const Page *page) {
    const Command *command = page->command;
    bool is_daemon = page->section == 8;
    fputs(".TH ", stdout);
    for (const char *letter = command->name; *letter; letter++)
        putchar(toupper((unsigned char)*letter));
    printf(" %d \"\" \"enq " ENQ_VERSION "\"\n.nh\n.ad l\n", page->section);
    printf(".SH NAME\n%s \\- %c%s\n", command->name, tolower((unsigned char)command->summary[0]),
           command->summary + 1);
    put(".SH SYNOPSIS\n.B ", command->name, "\n");
    put("", is_daemon ? "[pf=PROFILE] [KEY=VALUE ...]" : GLOBAL_USAGE, "\n");
    if (command->operands)
        put("", command->operands, "\n");
    put(".SH DESCRIPTION\n", command->description ? command->description : command->summary, "\n");
    if (is_daemon) {
        put_settings();
    } else {
        puts(".SH OPTIONS");
        put_options(command->options);
        put_options(global_options);
    }
    if (command == &enqctl_overview)
        put_commands();
    if (command->examples)
        puts(".SH EXAMPLES");
    put_examples(command->examples);
    puts(".SH SEE ALSO");
    for (const Page *other = pages; other < pages + ARRAY_COUNT(pages); other++)
        if (other != page && other->command != &web)
            printf(".BR %s (%d),\n", other->command->name, other->section);
    puts(".BR enq\\-service (8)");
}

bool print_man_page(const char *program_name) {
    for (const Page *page = pages; page < pages + ARRAY_COUNT(pages); page++) {
        if (strcmp(page->command->name, program_name) == 0) {
            put_page(page);
            return true;
        }
    }
    return false;
}
