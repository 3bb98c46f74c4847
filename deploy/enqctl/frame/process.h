// This process's clock, limits and signals.
#pragma once

#include "common/base/clock.h"

#include <stdbool.h>

// Returns early on a signal.
void sleep_ms(uint64_t ms);

uint32_t random_number(void);
// Returns the new limit.
uint64_t raise_descriptor_limit(void);

// From now on SIGINT, SIGTERM and SIGHUP only interrupt waits, and ask the command to wind up.
// A second one ends the program, unless this is called again first.
void catch_stop_signals(void);
// The signal that asked, or 0.
int stop_signal(void);
