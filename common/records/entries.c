#include "common/records/entries.h"

#include "common/base/memory.h"

#include <stdlib.h>

void entries_init(Entries *entries, Slabs *slabs, Blobs *blobs) {
    *entries = (Entries){pool_of(sizeof(Entry), slabs), blobs};
}

void entries_free(Entries *entries) {
    POOL_EACH (&entries->pool, id)
        if (entries_at(entries, id)->len > ENTRY_INLINE_BYTES)
            free(entry_text(entries_at(entries, id)).data);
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
    if (entry->len > ENTRY_INLINE_BYTES)
        blob_give(entries->blobs, entry_text(entry).data, entry->len);
    *entry = (Entry){0};
    pool_give(&entries->pool, id);
}
