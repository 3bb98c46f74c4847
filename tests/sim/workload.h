// Workers who lock, wait, give up, hand over and release, a few to each application.
#pragma once

#include "tests/sim/application.h"

// The last application has none: it is for probing.
#define PROBE (&applications[CLIENTS_MAX - 1])

void workload_begin(unsigned application_count, unsigned workers_each, uint64_t pause_us_max);
// Each finishes its call, and makes no more until it is told to go on.
void workload_rest(void);
void workload_go_on(void);

// Without faults: releases every owner, which checks what it held, and then locks every key, which
// checks that nothing else is left.
void workload_audit(void);
