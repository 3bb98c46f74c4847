// Byte strings that are stored once and known by id: owners, names, labels.
#pragma once

#include "common/records/blobs.h"
#include "common/records/pool.h"

typedef struct {
    uint8_t *text; // NULL if there is no entry.
    uint16_t len;
    bool published;    // A delta has set it.
    uint32_t session;  // An owner's; 0 if it is detached.
    uint64_t identity; // An owner's.
    // Left to the server's indexes, which find them in the same cache line. They start as zero, and
    // are neither replicated nor checksummed.
    uint32_t hash, next, value;
    bool indexed;
} Entry;

typedef struct {
    Pool pool;
    Blobs *blobs;
} Entries;

void entries_init(Entries *entries, Blobs *blobs);
void entries_free(Entries *entries);

static inline Entry *entries_at(const Entries *entries, uint32_t id) {
    return POOL_AT(&entries->pool, Entry, id);
}

// NULL if there is no such entry.
static inline Entry *entries_get(const Entries *entries, uint32_t id) {
    bool exists = pool_has(&entries->pool, id) && entries_at(entries, id)->text;
    return exists ? entries_at(entries, id) : NULL;
}

static inline Bytes entry_text(const Entry *entry) {
    return bytes_of(entry->text, entry->len);
}

// Fills an unused id, and empties a used one.
Entry *entries_set(Entries *entries, uint32_t id, Bytes text);
void entries_clear(Entries *entries, uint32_t id);
