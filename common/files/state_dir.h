// What a daemon keeps in its state directory: its memory, which is one small message, and the copy
// that a clean stop saved.
//
// The memory is replaced by way of a reserved file, so a full disk does not keep it from changing.
// After any other failure, writes are refused until a background job has written the memory again.
#pragma once

#include "common/files/files.h"

typedef struct StateDir StateDir;

// Touches no file yet. `copy_path` is NULL if no copy is ever saved.
StateDir *state_dir_new(Files files, Keepalive keepalive, const char *memory_path,
                        const char *copy_path);
// Only once state_dir_is_idle, or when the disk will finish no more jobs.
void state_dir_free(StateDir *dir);

// At a start. Each returns NULL if there is no such file, and fails the process if it is
// unreadable.
void *state_dir_read(StateDir *dir, const ProtobufCMessageDescriptor *type, Arena *arena);
State *state_dir_read_copy(StateDir *dir);

// Replaces the memory durably, or returns false: the caller must then act as if it had not tried.
bool state_dir_write(StateDir *dir, const ProtobufCMessage *memory);
// For what holds whether or not it is on disk. If it cannot be written now, it is written later.
void state_dir_note(StateDir *dir, const ProtobufCMessage *memory);
// True once no saved copy is left.
bool state_dir_remove_copy(StateDir *dir);
// At a clean stop, while idle: saves the memory and the copy, or fails the process.
void state_dir_save(StateDir *dir, const State *copy);

// Call every FILE_CHECK_INTERVAL_MS. Checks the directory off the loop, and repairs the memory.
void state_dir_check(StateDir *dir);
bool state_dir_is_idle(const StateDir *dir);

// What is wrong with the directory, or NULL. A full disk is a problem, but takes writes.
const char *state_dir_problem(const StateDir *dir);
bool state_dir_takes_writes(const StateDir *dir);
// A write that returned false may be found after a restart all the same.
bool state_dir_is_in_doubt(const StateDir *dir);
bool state_dir_has_copy(const StateDir *dir);
