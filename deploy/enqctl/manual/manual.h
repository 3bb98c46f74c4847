// The man pages and the bash completion, made during the build from the tables of commands and
// settings. Everything goes to standard output.
#pragma once

#include "deploy/enqctl/frame/help.h"

extern const Command ensmon_command, enqt_command;

// False if no program has this name.
bool print_man_page(const char *program_name);
// The tables that complete.bash reads.
void print_completion_tables(void);
