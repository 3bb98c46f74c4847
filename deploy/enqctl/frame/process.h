// This process's clock and signals.
#pragma once

#include "common/base/instant.h"

#include <stdbool.h>

uint64_t steady_us(void);
// Returns early on a signal.
void sleep_ms(uint64_t ms);

// From now on SIGINT, SIGTERM and SIGHUP only interrupt waits, and ask the command to wind up.
// A second one ends the program.
void catch_stop_signals(void);
// The signal that asked, or 0.
int stop_signal(void);
