#include "tests/unit/table/copies.h"

#include "common/base/limits.h"
#include "common/base/memory.h"

bool apply_deltas(Table *table, Bytes deltas) {
    Reader reader = reader_of(deltas);
    while (reader.left > 0)
        if (!table_apply(table, reader_varint(&reader), &reader))
            return false;
    return true;
}

static Table *copy_with(bool (*step)(const Table *, uint64_t *, size_t, Buffer *),
                        const Table *table, uint64_t hash_key) {
    Table *copy = table_new(hash_key);
    Buffer chunk = {0};
    uint64_t cursor = 0;
    for (bool done = false; !done; chunk.len = 0) {
        done = step(table, &cursor, SNAPSHOT_CHUNK_BYTES, &chunk);
        REQUIRE(apply_deltas(copy, buffer_bytes(&chunk)));
    }
    buffer_free(&chunk);
    return copy;
}

Table *copy_by_snapshot(const Table *table, uint64_t hash_key) {
    return copy_with(table_snapshot_step, table, hash_key);
}

Table *copy_handed_over(const Table *table, uint64_t hash_key) {
    return copy_with(table_snapshot_handed_over_step, table, hash_key);
}

TableIndexStatus index_fully(Table *table) {
    TableIndexStatus status = TABLE_INDEX_MORE;
    while (status == TABLE_INDEX_MORE)
        status = table_index_step(table);
    return status;
}
