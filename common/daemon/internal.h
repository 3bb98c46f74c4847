// What the parts of a daemon's shell share.
#pragma once

#include "common/daemon/daemon.h"

// The Platform of a Daemon, in which it must lie.
extern const Platform daemon_platform;

// Creates it with its parents, or exits.
void make_directory(const Daemon *daemon, const char *key, const char *path);
void claim_state_dir(const Daemon *daemon);
