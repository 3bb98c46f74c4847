// The record in one key of etcd.
#pragma once

#include "enqserver/arbiter/arbiters.h"

// Returns NULL if a setting is bad, after printing which. `config` must outlive the arbiter.
Arbiter *etcd_arbiter_new(uv_loop_t *loop, const Config *config, ArbiterAnswer answer,
                          void *context);
// Drops the outstanding call, if any. The loop must run once more to finish.
void etcd_arbiter_free(Arbiter *arbiter);
