// The record (table id, epoch, replica) as a plain value.
#pragma once

#include "proto/cluster.pb-c.h"

#include <stdbool.h>

// Tokens stay below 2^53. Each state directory keeps a ceiling this far above the tokens granted,
// so that a table that replaces a lost one can start above them even if the clock went back.
#define TOKEN_HEADROOM ((uint64_t)1 << 32)

typedef struct {
    uint64_t table_id;
    uint64_t epoch; // 0: there is no record.
    uint64_t replica;
} Record;

static inline bool record_equal(Record a, Record b) {
    return a.table_id == b.table_id && a.epoch == b.epoch && a.replica == b.replica;
}

// Whether a whole table holds every acknowledged change, by what the replica remembers. It was
// whole when its epoch began, so it does unless a later epoch has been acknowledged.
static inline bool record_is_current(Record table, Record active, Record inherited) {
    if (inherited.epoch != 0 && record_equal(table, inherited))
        return true;
    return table.table_id == active.table_id && table.replica == active.replica &&
           table.epoch >= active.epoch;
}

// Whether a table is the only one that may serve, in any deployment. `record` is its server's, and
// `unfinished` a change of the record that may have taken effect unnoticed.
static inline bool record_is_parked(Record table, Record record, Record unfinished) {
    return table.replica == 0 && record_equal(table, record) && unfinished.epoch <= record.epoch;
}

static inline Record record_from(const Enq__Record *message) {
    return message ? (Record){message->table_id, message->epoch, message->replica} : (Record){0};
}

static inline Enq__Record record_message(Record record) {
    Enq__Record message = ENQ__RECORD__INIT;
    message.table_id = record.table_id;
    message.epoch = record.epoch;
    message.replica = record.replica;
    return message;
}

// A replica that was given up for dead may have granted epochs that nobody heard of. The record
// that replaces it skips this many, so that it stays the newer one if the replica comes back.
enum {
    EPOCHS_SKIPPED_FOR_THE_DEAD = 1000
};
