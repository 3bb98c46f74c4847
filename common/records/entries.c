#include "common/records/entries.h"

#include "common/base/memory.h"

#include <stdlib.h>

void entries_init(Entries *entries, Slabs *slabs, Blobs *blobs) {
    *entries = (Entries){pool_of(sizeof(Entry), slabs), blobs};
}

static void *blob_of(const Entry *entry) {
    return entry->has_lifetime ? (void *)entry_lifetime(entry) : entry_text(entry).data;
}

static inline void give_blob(Entries *entries, const Entry *entry) {
    if (entry_blob_bytes(entry) > 0)
        blob_give(entries->blobs, blob_of(entry), entry_blob_bytes(entry));
}

void entries_free(Entries *entries) {
    POOL_EACH (&entries->pool, id)
        if (entry_blob_bytes(entries_at(entries, id)) > 0)
            free(blob_of(entries_at(entries, id)));
    pool_free(&entries->pool);
}

Entry *entries_set(Entries *entries, uint32_t id, Bytes text) {
    REQUIRE(text.len <= ENTRY_BYTES_MAX);
    Entry *entry = pool_claim(&entries->pool, id);
    *entry = (Entry){.len = text.len, .exists = true};
    uint8_t *copy = entry->place;
    if (text.len > ENTRY_INLINE_BYTES) {
        copy = blob_take(entries->blobs, text.len);
        memcpy(entry->place, (void *)&copy, sizeof copy);
    }
    if (text.len > 0)
        memcpy(copy, text.data, text.len);
    return entry;
}

void entries_remove(Entries *entries, uint32_t id) {
    Entry *entry = entries_at(entries, id);
    give_blob(entries, entry);
    *entry = (Entry){0};
    pool_give(&entries->pool, id);
}

void entries_add_lifetime(Entries *entries, uint32_t id, const Lifetime *lifetime) {
    Entry *entry = entries_at(entries, id);
    Lifetime *blob = blob_take(entries->blobs, sizeof *blob + entry->len);
    *blob = *lifetime;
    void *text = memcpy(blob + 1, entry_text(entry).data, entry->len);
    give_blob(entries, entry);
    memcpy(entry->place, (void *)&text, sizeof text);
    entry->has_lifetime = true;
}
