// The private files that enqctl setup writes. A failure ends the program.
#pragma once

#include "deploy/enqctl/frame/command.h"

bool setup_file_exists(const char *path);
void setup_make_folder(Ctl *ctl, const char *path);
// The sorted names in it, except hidden ones, then NULL. None if there is no such folder.
const char **setup_list_folder(Ctl *ctl, const char *path);
bool setup_is_pem(const char *name);
// Replaces `folder`/`name` atomically and durably.
void setup_write_file(Ctl *ctl, const char *folder, const char *name, Bytes content);
