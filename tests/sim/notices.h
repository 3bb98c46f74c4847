// The checker's rules for notices: a session hears of each lock that is taken from it, and of no
// other.
#pragma once

#include "proto/client.pb-c.h"
#include "tests/sim/history.h"

void notices_take(Tenancy *session, const Enq__Notice *notice);
void notices_take_gap(Tenancy *session, uint64_t missed);
// An owner of a living session that has lost more than it has been told of, or NULL.
const Owner *notices_first_untold(void);
