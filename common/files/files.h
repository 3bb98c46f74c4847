// Whole files, read and written in one call: a process's memory, and saved copies.
// A file that cannot be read or written, or is damaged, fails the process with a message.
#pragma once

#include "common/base/platform.h"
#include "common/files/disk.h"
#include "common/state/state.h"

typedef struct {
    Platform *platform;
    Disk *disk;
} Files;

// A small checksummed file with one message. Returns NULL if there is no such file.
void *files_read_message(Files files, const char *path, const ProtobufCMessageDescriptor *type,
                         Arena *arena);
// Replaces it atomically and durably.
void files_write_message(Files files, const char *path, const ProtobufCMessage *message);

// A saved copy, with its record and batch, not indexed. Returns NULL if there is no such file.
// A damaged one is renamed to PATH.damaged, logged, and counts as missing: the other copy may do.
State *files_read_copy(Files files, const char *path);
void files_write_copy(Files files, const char *path, const State *state);
void files_remove(Files files, const char *path);
