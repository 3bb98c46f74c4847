// The text of --help.
#pragma once

#include "deploy/enqctl/frame/command.h"

#define GLOBAL_USAGE "[pf=PROFILE] [KEY=VALUE ...] [OPTION ...]"

extern const Command enqctl_overview;
extern const char *const exit_code_meanings[EXIT_LIMIT + 1];

void help_print_overview(void);
void help_print_command(const char *program_name, const Command *command);
