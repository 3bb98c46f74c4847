// Byte strings that are stored once and known by id: owners, names, labels.
#pragma once

#include "common/records/blobs.h"
#include "common/records/pool.h"

enum {
    ENTRY_INLINE_BYTES = 28,
    ENTRY_BYTES_MAX = 2047,
};

// Of an owner with a time to live. Its times are on the table's clock; see lifetime.h.
typedef struct {
    uint64_t ends_ms;
    uint64_t kept_until_ms; // The end that the backup file is given. Never before `ends_ms`.
    uint64_t first_token;
    uint64_t serial; // Of its latest lock request. It comes from the token counter.
    uint32_t ttl_ms;
    bool has_lost_lock;
    // Left to the server, and not replicated.
    uint64_t written_in;       // The last batch that changed `kept_until_ms` or added a lock.
    uint64_t on_disk_until_ms; // The backup file is known to hold at least this end.
} Lifetime;

typedef struct {
    uint64_t identity;     // An owner's.
    uint32_t session : 17; // An owner's; 0 if it is detached.
    uint32_t len : 11;
    uint32_t exists : 1;
    uint32_t published : 1; // A delta has set it.
    uint32_t indexed : 1;
    uint32_t has_lifetime : 1;         // It lies just before the text, which is then never inline.
    uint8_t place[ENTRY_INLINE_BYTES]; // The text, or a pointer to a longer one.
    // Left to the server's indexes, which find them in the same cache line. They start as zero, and
    // are neither replicated nor checksummed.
    uint32_t uses;
    uint32_t index[5];
} Entry;

_Static_assert(sizeof(Entry) == 64, "an owner is one cache line");

typedef struct {
    Pool pool;
    Blobs *blobs;
} Entries;

void entries_init(Entries *entries, Slabs *slabs, Blobs *blobs);
void entries_free(Entries *entries);

static inline Entry *entries_at(const Entries *entries, uint32_t id) {
    return POOL_AT(&entries->pool, Entry, id);
}

// NULL if there is no such entry.
static inline Entry *entries_get(const Entries *entries, uint32_t id) {
    bool exists = pool_has(&entries->pool, id) && entries_at(entries, id)->exists;
    return exists ? entries_at(entries, id) : NULL;
}

// The size of what it keeps outside itself, or 0.
static inline size_t entry_blob_bytes(const Entry *entry) {
    if (entry->has_lifetime)
        return sizeof(Lifetime) + entry->len;
    return entry->len > ENTRY_INLINE_BYTES ? entry->len : 0;
}

static inline Bytes entry_text(const Entry *entry) {
    const uint8_t *text = entry->place;
    if (entry->len > ENTRY_INLINE_BYTES || entry->has_lifetime)
        memcpy((void *)&text, entry->place, sizeof text);
    return bytes_of(text, entry->len);
}

// NULL if it has none.
static inline Lifetime *entry_lifetime(const Entry *entry) {
    return entry->has_lifetime ? (Lifetime *)entry_text(entry).data - 1 : NULL;
}

// Fills an unused id, and frees a used one.
Entry *entries_set(Entries *entries, uint32_t id, Bytes text);
void entries_remove(Entries *entries, uint32_t id);
// For an entry that has none.
void entries_add_lifetime(Entries *entries, uint32_t id, const Lifetime *lifetime);
