#include "tests/unit/table/copies.h"

#include "common/base/limits.h"
#include "common/base/memory.h"

bool apply_deltas(Records *records, Bytes deltas) {
    Reader reader = reader_of(deltas);
    while (reader.left > 0)
        if (!records_apply(records, reader_varint(&reader), &reader))
            return false;
    return true;
}

static Records *copy_with(bool (*step)(const Records *, uint64_t *, size_t, Buffer *),
                          const Records *records) {
    Records *copy = records_new();
    Buffer chunk = {0};
    uint64_t cursor = 0;
    for (bool done = false; !done; chunk.len = 0) {
        done = step(records, &cursor, SNAPSHOT_CHUNK_BYTES, &chunk);
        REQUIRE(apply_deltas(copy, buffer_bytes(&chunk)));
    }
    buffer_free(&chunk);
    return copy;
}

Records *copy_by_snapshot(const Records *records) {
    return copy_with(records_snapshot_step, records);
}

Records *copy_handed_over(const Records *records) {
    return copy_with(records_snapshot_handed_over_step, records);
}

uint64_t recomputed_checksum(Records *records) {
    Drift drift;
    records_recount_begin(records);
    while (!records_recount_step(records, &drift))
        continue;
    records_recount_end(records);
    REQUIRE(drift.row_count == 0);
    return records_checksum(records) + drift.checksum;
}

Table *index_fully(Records *records, uint64_t hash_key) {
    Table *table = table_new(records, hash_key);
    TableIndexStatus status = TABLE_INDEX_MORE;
    while (status == TABLE_INDEX_MORE)
        status = table_index_step(table);
    if (status == TABLE_INDEX_DONE)
        return table;
    table_free(table);
    return NULL;
}

void discard_table(Table *table) {
    Records *records = table ? table_records(table) : NULL;
    table_free(table);
    records_free(records);
}
