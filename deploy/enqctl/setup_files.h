// The private files that enqctl setup writes. A failure ends the program.
#pragma once

#include "deploy/enqctl/frame/command.h"

bool setup_file_exists(const char *path);
void setup_make_folder(Ctl *ctl, const char *path);
// Replaces `folder`/`name` atomically and durably.
void setup_write_file(Ctl *ctl, const char *folder, const char *name, Bytes content);
