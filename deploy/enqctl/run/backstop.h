// What kills the command's processes if the guardian cannot: when it dies, or stands still until
// its deadline.
//
// Where the host allows it, they run in a cgroup of their own. A shell outside waits for the
// guardian's end, and then kills the cgroup. Elsewhere they get a process group of their own, which
// the kernel kills. That misses a process that leaves the group, and does not go with a terminal.
//
// A PID namespace would need no shell. But the command could then signal no daemon of the host, its
// pid files would be wrong, and $$ would be the same in every run.
#pragma once

#include <limits.h>
#include <stdbool.h>
#include <stdint.h>
#include <time.h>

typedef struct {
    char cgroup[PATH_MAX];
    int shell_input; // -1 without a cgroup.
    int tripwire[2]; // -1 without a process group.
    timer_t timer;
} Backstop;

// In enqctl, before it is a subreaper: the shell must not become its child.
void backstop_prepare(Backstop *backstop);
// In enqctl, once the guardian has inherited the backstop.
void backstop_leave_to_guardian(Backstop *backstop);

// The rest is for the guardian. False, with errno, if there is no timer to be had.
bool backstop_arm(Backstop *backstop);
// The kernel kills the guardian at this time by since_boot_us, even while it is stopped.
void backstop_set_deadline(Backstop *backstop, uint64_t deadline_us);
// What is still running may outlive the guardian.
void backstop_disarm(Backstop *backstop);
