// What the parts of a daemon's shell share.
#pragma once

#include "common/daemon/daemon.h"

// The Platform of a Daemon, in which it must lie.
extern const Platform daemon_platform;

// Creates it with its parents, or exits.
void make_directory(const Daemon *daemon, const char *key, const char *path);
void claim_state_dir(const Daemon *daemon);

// The first byte of the answer on the reload socket. Lines of text follow.
enum {
    RELOAD_DONE = '+',
    RELOAD_FAILED = '-',
};

void reload_open(Daemon *daemon);
void reload_ask(Daemon *daemon);
void reload_close(Daemon *daemon);
_Noreturn void reload_command(const Daemon *daemon);

void audit_open(Daemon *daemon);
// Platform.audit. Only on the loop's thread.
void audit_write(Platform *platform, const AuditEntry *entry);
// False if lines are lost; a thread may then still be trying to write them.
bool audit_close(Daemon *daemon);
