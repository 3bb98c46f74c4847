#include "common/records/entries.h"

#include <stdlib.h>

void entries_init(Entries *entries, Blobs *blobs) {
    *entries = (Entries){.pool.item_size = sizeof(Entry), .blobs = blobs};
}

void entries_free(Entries *entries) {
    POOL_EACH (&entries->pool, id)
        if (entries_at(entries, id)->text)
            free(entries_at(entries, id)->text);
    pool_free(&entries->pool);
}

Entry *entries_set(Entries *entries, uint32_t id, Bytes text) {
    Entry *entry = pool_reach(&entries->pool, id);
    *entry = (Entry){.text = blob_take(entries->blobs, text.len), .len = text.len};
    if (text.len > 0)
        memcpy(entry->text, text.data, text.len);
    return entry;
}

void entries_clear(Entries *entries, uint32_t id) {
    Entry *entry = entries_at(entries, id);
    blob_give(entries->blobs, entry->text, entry->len);
    *entry = (Entry){0};
}
