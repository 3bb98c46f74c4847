// An operator, who sends the commands that enqctl sends. Each call runs the world until it is over.
#pragma once

#include "proto/client.pb-c.h"
#include "tests/sim/world/process.h"

void operator_begin(void);
void operator_end(void);

// NULL if there is no answer. Valid until the simulation ends.
const Enq__Status *operator_status(Machine host);

// Each is true if the command succeeded.
bool operator_switch_over(Machine host);
// Copies that differ are a violation.
bool operator_verify(Machine host);
// `spare` is an identity, or 0 for the best one.
bool operator_adopt(Machine host, uint64_t spare);
// Gives the order, and does not wait for its answer.
void operator_start_adoption(Machine host);
// Declares the replica of `epoch` dead on one host.
bool operator_disown(Machine host, uint64_t epoch);
// Declares the replica dead on every server host but `vouched_for`, which may be NO_HOST, and then
// adopts a spare at the server that has the table.
bool operator_replace_dead_replica(Machine vouched_for);
// Vouches for the servers that are down.
bool operator_park(Machine host);
// Gives the order, and does not wait for its answer.
void operator_start_parking(Machine host);
bool operator_accept_loss(Machine host, bool old_is_dead);
