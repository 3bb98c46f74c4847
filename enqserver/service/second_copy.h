// Where the table is kept a second time: in a replicator, or in a store. The second copy also
// decides when this server leads, and tells the outbox which batches it has.
#pragma once

#include "common/base/buffer.h"
#include "proto/cluster.pb-c.h"

// An operator's command, whose answer may come later.
typedef struct {
    uint64_t client; // Its serial; 0 if there is no order.
    uint64_t id;
    const char *action; // For the audit log.
    bool only_reads;
} Order;

typedef struct SecondCopy SecondCopy;
struct SecondCopy {
    // The deltas, perhaps none, of the batch that has just been sealed.
    void (*append)(SecondCopy *copy, Bytes deltas);
    // The server has another table now, or has stopped leading. No batch so far is waited for.
    void (*restart)(SecondCopy *copy);
    // At the end of each pass, with no deltas outstanding. Returns when it wants the next one.
    uint64_t (*pass)(SecondCopy *copy, bool ping);

    // For a standby, and for a primary whose batches are not acknowledged.
    const char *(*why_not_serving)(SecondCopy *copy);
    // NULL if a durable lock can be put on disk.
    const char *(*why_no_backup)(SecondCopy *copy);
    // Fills in the record, the replicators and the verdict on a failover.
    void (*describe)(SecondCopy *copy, Enq__Status *status);
    // Returns why it refuses, or NULL if the order has been or will be answered.
    const char *(*obey)(SecondCopy *copy, Order order, const Enq__ClusterRequest *request);

    // For a clean stop, once the server no longer leads.
    bool (*may_save)(const SecondCopy *copy);
    void (*save)(SecondCopy *copy);
    void (*free)(SecondCopy *copy);
};
