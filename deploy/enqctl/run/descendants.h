// Ending everything that this process has started.
#pragma once

#include <stdint.h>

// SIGTERM now, and SIGKILL from `kill_us` by since_boot_us. Returns once none is left. The caller
// must be a subreaper, so that no descendant can get away by losing its parent.
void stop_descendants(uint64_t kill_us);
