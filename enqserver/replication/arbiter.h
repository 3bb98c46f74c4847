// An outside authority that holds the record: the CIB or etcd.
// One call is outstanding at a time, and each ends, in bounded time, in server_arbiter_answered.
#pragma once

#include "common/state/record.h"

typedef struct Arbiter Arbiter;
struct Arbiter {
    // A linearizable read.
    void (*read)(Arbiter *arbiter);
    // A read that also fails if a swap would. It may cost more.
    void (*try_write)(Arbiter *arbiter);
    // Atomically writes `wanted` if the record is `expected` (zero: if there is none). The answer
    // is the record afterwards, either way. After a problem the core repeats the same call.
    // `replica_host` is the machine of wanted.replica, for a cluster manager's placement.
    void (*swap)(Arbiter *arbiter, Record expected, Record wanted, const char *replica_host);

    uint32_t poll_ms; // How often to read while nothing happens.

    bool starts_servers; // A cluster manager starts a server when needed, so none stands by.
};
