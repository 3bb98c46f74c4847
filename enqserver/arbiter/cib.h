// The record in Pacemaker's CIB.
//
// Each node applies changes to its own copy of the CIB, in one agreed order, so a change whose
// XPath names the old value is a compare-and-swap among the nodes that hear each other. But both
// sides of a partition accept changes, with or without quorum, and the loser's are dropped later.
// So a record counts only when every node shows it that has not been fenced or shut down.
#pragma once

#include "enqserver/arbiter/arbiters.h"

Arbiter *cib_arbiter_new(uv_loop_t *loop, const Config *config, ArbiterAnswer answer,
                         void *context);
// A call that is under way is not answered, and ends while the loop runs on.
void cib_arbiter_free(Arbiter *arbiter);
