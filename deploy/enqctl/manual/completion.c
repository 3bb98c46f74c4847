#include "common/config/settings.h"
#include "deploy/enqctl/manual/manual.h"

#include <stdio.h>

static void print_entry(const char *name, const Option *options) {
    printf("    ['%s']='", name);
    for (const Option *option = options; option && option->name; option++)
        printf("%s%s ", option->name, option->value ? "=" : "");
    puts("'");
}

void print_completion_tables(void) {
    printf("_enq_commands=(");
    for (const Command *const *command = commands; *command; command++)
        printf("'%s' ", (*command)->name);
    printf(")\n_enq_settings='pf=");
    for (size_t i = 0; i < setting_count; i++)
        printf(" %s=", settings[i].keys[0]);
    puts("'\ndeclare -gA _enq_options=(");
    print_entry("general", global_options);
    print_entry(ensmon_command.name, ensmon_command.options);
    print_entry(enqt_command.name, enqt_command.options);
    for (const Command *const *command = commands; *command; command++)
        print_entry((*command)->name, (*command)->options);
    puts(")");
}
