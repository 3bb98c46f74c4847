// How full the table is, who fills it, and the history of its overflows.
#include "common/records/deltas.h"
#include "enqserver/table/indexes.h"

enum {
    OVERFLOW_TOP_COUNT = 5,
    OVERSIZED_EPISODE_S = 60,
};

void table_serve(Table *table, const TableService *service) {
    REQUIRE(table->index_status == TABLE_INDEX_DONE && service->deltas);
    // Ids must not run out, even while a request that will be refused is being tried.
    uint64_t rows_max = TABLE_ID_END - 2 * LOCKS_PER_REQUEST_MAX;
    table->service = *service;
    table->service.bytes_max = MIN_OF(service->bytes_max, rows_max * ROW_COST_BYTES);
    unsigned percent = service->quota_percent;
    table->quota_bytes = percent > 0 && percent < 100
                             ? (uint64_t)table->service.bytes_max * percent / 100
                             : SIZE_MAX;
}

static uint64_t owner_count(const Table *table) {
    return (uint64_t)table->dictionaries[KIND_DIALOG].count +
           table->dictionaries[KIND_UPDATE].count;
}

void usage_changed(Table *table) {
    TableUsage *peaks = &table->peaks;
    peaks->locks.peak = MAX_OF(peaks->locks.peak, table->held_rows);
    peaks->arguments.peak = MAX_OF(peaks->arguments.peak, table->argument_count);
    peaks->owners.peak = MAX_OF(peaks->owners.peak, owner_count(table));
    peaks->bytes.peak = MAX_OF(peaks->bytes.peak, table_bytes(table));
    episode_update(&table->full, table_bytes(table));
}

TableUsage table_usage(const Table *table) {
    const TableUsage *peaks = &table->peaks;
    uint64_t bytes_max = table->service.bytes_max, rows_max = bytes_max / ROW_COST_BYTES;
    uint64_t owners_max = bytes_max / (OWNER_COST_BYTES + ROW_COST_BYTES / SLOT_COUNT);
    return (TableUsage){
        .locks = {table->held_rows, peaks->locks.peak, rows_max},
        .arguments = {table->argument_count, peaks->arguments.peak, rows_max},
        .owners = {owner_count(table), peaks->owners.peak, owners_max},
        .bytes = {table_bytes(table), peaks->bytes.peak, bytes_max},
    };
}

typedef struct {
    Enq__Tally *tallies; // Largest first. Their keys are borrowed.
    size_t count, capacity;
    uint64_t least; // What a newcomer must exceed.
} Ranking;

// An id that is both a dialog and an update owner appears once, with the larger count.
static void rank(Ranking *ranking, Bytes key, uint64_t rows, bool may_repeat) {
    Enq__Tally *tallies = ranking->tallies;
    size_t at = may_repeat ? 0 : ranking->count;
    while (at < ranking->count && !bytes_equal(tallies[at].key, key))
        at++;
    if (at < ranking->count && tallies[at].count >= rows)
        return;
    if (at == ranking->count) {
        ranking->count = MIN_OF(ranking->count + 1, ranking->capacity);
        at = ranking->count - 1;
    }
    for (; at > 0 && tallies[at - 1].count < rows; at--)
        tallies[at] = tallies[at - 1];
    enq__tally__init(&tallies[at]);
    tallies[at].key = key;
    tallies[at].count = rows;
    if (ranking->count == ranking->capacity)
        ranking->least = tallies[ranking->count - 1].count;
}

static void rank_dictionary(Ranking *ranking, const Dictionary *dictionary) {
    bool may_repeat = ranking->count > 0;
    for (uint32_t page = 0; page < dictionary->uses.page_end; page++) {
        const uint32_t *uses = dictionary->uses.pages[page];
        for (uint32_t i = 0; uses && i < POOL_PAGE_ITEMS; i++)
            if (uses[i] > ranking->least)
                rank(ranking, entry_text(dictionary_at(dictionary, page * POOL_PAGE_ITEMS + i)),
                     uses[i], may_repeat);
    }
}

// Ranks the entries of `dictionary_count` adjacent dictionaries together.
static Enq__Tally **top_of(const Dictionary *dictionaries, size_t dictionary_count, size_t *count,
                           Arena *arena) {
    Ranking ranking = {arena_allocate(arena, *count * sizeof(Enq__Tally)), .capacity = *count};
    for (size_t i = 0; i < dictionary_count && ranking.capacity > 0; i++)
        rank_dictionary(&ranking, &dictionaries[i]);
    Enq__Tally **tallies = arena_allocate(arena, ranking.count * sizeof *tallies);
    for (size_t i = 0; i < ranking.count; i++) {
        tallies[i] = &ranking.tallies[i];
        tallies[i]->key = arena_copy(arena, tallies[i]->key);
    }
    *count = ranking.count;
    return tallies;
}

void table_top(Table *table, size_t count, Enq__Overflow *top, Arena *arena) {
    top->n_owners = top->n_users = top->n_names =
        MIN_OF(count, table->records->row_count * SLOT_COUNT);
    top->owners = top_of(&table->dictionaries[KIND_DIALOG], SLOT_COUNT, &top->n_owners, arena);
    top->users = top_of(&table->users, 1, &top->n_users, arena);
    top->names = top_of(&table->dictionaries[KIND_NAME], 1, &top->n_names, arena);
}

// An episode lasts until a tenth of what was held at its start has been released.
static bool begins(Episode *episode, size_t bytes) {
    if (episode->ends_below_bytes)
        return false;
    episode->ends_below_bytes = bytes - bytes / 10;
    return true;
}

static bool begins_episode(Table *table, Enq__Result result, Kind slot, Bytes id, uint64_t now_s) {
    uint32_t owner = entry_find(table, slot, id);
    if (result == ENQ__RESULT__TABLE_FULL && table->records->row_count > 0)
        return begins(&table->full, table_bytes(table));
    if (result == ENQ__RESULT__QUOTA_EXCEEDED && owner)
        return begins(&holding_at(table, slot, owner)->over_quota,
                      holding_at(table, slot, owner)->bytes);
    // One request was too large by itself, so there is no release to wait for.
    if (now_s < table->oversized_until_s)
        return false;
    table->oversized_until_s = now_s + OVERSIZED_EPISODE_S;
    return true;
}

void note_overflow(Table *table, Enq__Result result, Kind slot, Bytes owner, uint64_t now_s) {
    if (!begins_episode(table, result, slot, owner, now_s))
        return;
    Enq__Overflow overflow = ENQ__OVERFLOW__INIT;
    overflow.at_s = now_s;
    overflow.result = result;
    overflow.refused_owner = owner;
    overflow.locks = table->records->row_count;
    table_top(table, OVERFLOW_TOP_COUNT, &overflow, &table->scratch);
    uint8_t *packed = arena_allocate(&table->scratch, enq__overflow__get_packed_size(&overflow));
    uint64_t number = records_last_overflow(table->records) + 1;
    records_set_overflow(table->records, number,
                         bytes_of(packed, enq__overflow__pack(&overflow, packed)));
    write_overflow(table->service.deltas, &table->records->overflows[number % OVERFLOWS_KEPT]);
}
