#include "enqserver/table/census.h"

#include "common/records/deltas.h"
#include "common/wire/frame.h"

#include <stdlib.h>

enum {
    OVERFLOW_TOP_COUNT = 5,
    ENTRIES_PER_STEP = 64,
};

typedef enum {
    SOURCE_DIALOG_OWNERS,
    SOURCE_UPDATE_OWNERS,
    SOURCE_USERS,
    SOURCE_NAMES,
    SOURCE_END,
} Source;

typedef struct {
    uint32_t rows;
    uint32_t len;
    uint8_t key[LABEL_BYTES_MAX];
} Tally;

typedef struct {
    Tally tallies[TOP_ENTRIES_MAX]; // Largest first.
    size_t count;
} Ranking;

typedef struct {
    Ranking owners, users, names;
} Rankings;

typedef struct {
    Enq__Result result;
    uint64_t at_s, locks;
    Tally owner;
} PendingOverflow;

struct Census {
    bool is_running;
    uint64_t finished;
    Source source;
    uint32_t cursor;
    Rankings growing, latest;
    PendingOverflow overflows[OVERFLOWS_KEPT];
    size_t overflow_count;
};

void census_free(Table *table) {
    free(table->census);
}

bool census_is_running(const Table *table) {
    return table->census && table->census->is_running;
}

static Census *start(Table *table) {
    if (!table->census)
        table->census = allocate_zeroed(sizeof *table->census);
    Census *census = table->census;
    if (!census->is_running) {
        census->is_running = true;
        census->source = SOURCE_DIALOG_OWNERS;
        census->cursor = 0;
        census->growing.owners.count = census->growing.users.count = census->growing.names.count =
            0;
    }
    return census;
}

static Tally tally_of(Bytes key, uint32_t rows) {
    Tally tally = {rows, .len = MIN_OF(key.len, sizeof tally.key)};
    if (tally.len > 0)
        memcpy(tally.key, key.data, tally.len);
    return tally;
}

static Bytes key_of(const Tally *tally) {
    return bytes_of(tally->key, tally->len);
}

// An id that is both a dialog and an update owner appears once, with the larger count.
static void rank(Ranking *ranking, Bytes key, uint32_t rows) {
    Tally *tallies = ranking->tallies;
    size_t at = 0;
    while (at < ranking->count && !bytes_equal(key_of(&tallies[at]), key))
        at++;
    if (at < ranking->count && tallies[at].rows >= rows)
        return;
    if (at == ranking->count) {
        ranking->count = MIN_OF(ranking->count + 1, TOP_ENTRIES_MAX);
        at = ranking->count - 1;
    }
    for (; at > 0 && tallies[at - 1].rows < rows; at--)
        tallies[at] = tallies[at - 1];
    tallies[at] = tally_of(key, rows);
}

static Enq__Tally **tally_messages(const Ranking *ranking, size_t wanted, size_t *count,
                                   Arena *arena) {
    *count = MIN_OF(wanted, ranking->count);
    Enq__Tally **messages = arena_allocate(arena, *count * sizeof *messages);
    for (size_t i = 0; i < *count; i++) {
        messages[i] = arena_allocate(arena, sizeof **messages);
        enq__tally__init(messages[i]);
        messages[i]->key = arena_copy(arena, key_of(&ranking->tallies[i]));
        messages[i]->count = ranking->tallies[i].rows;
    }
    return messages;
}

static void describe(const Rankings *rankings, size_t count, Enq__Overflow *top, Arena *arena) {
    top->owners = tally_messages(&rankings->owners, count, &top->n_owners, arena);
    top->users = tally_messages(&rankings->users, count, &top->n_users, arena);
    top->names = tally_messages(&rankings->names, count, &top->n_names, arena);
}

static void write_pending(Table *table, const PendingOverflow *pending) {
    Records *records = table->records;
    Arena arena = {0};
    Buffer packed = {0};
    Enq__Overflow overflow = ENQ__OVERFLOW__INIT;
    overflow.at_s = pending->at_s;
    overflow.result = pending->result;
    overflow.refused_owner = key_of(&pending->owner);
    overflow.locks = pending->locks;
    describe(&table->census->latest, OVERFLOW_TOP_COUNT, &overflow, &arena);
    message_append(&packed, &overflow.base);
    uint64_t number = records_last_overflow(records) + 1;
    records_set_overflow(records, number, buffer_bytes(&packed));
    write_overflow(table->service.deltas, &records->overflows[number % OVERFLOWS_KEPT]);
    buffer_free(&packed);
    arena_free(&arena);
}

static void finish(Table *table) {
    Census *census = table->census;
    census->is_running = false;
    census->latest = census->growing;
    census->finished++;
    table->progress++;
    for (size_t i = 0; i < census->overflow_count; i++)
        write_pending(table, &census->overflows[i]);
    census->overflow_count = 0;
}

static void read_some_entries(Table *table) {
    Census *census = table->census;
    Rankings *growing = &census->growing;
    const Entries *kinds = table->records->entries;
    const Entries *sources[] = {&kinds[KIND_DIALOG], &kinds[KIND_UPDATE], &table->users.entries,
                                &kinds[KIND_NAME]};
    Ranking *rankings[] = {&growing->owners, &growing->owners, &growing->users, &growing->names};
    const Entries *entries = sources[census->source];
    Ranking *ranking = rankings[census->source];
    budget_spend(&table->budget, ENTRIES_PER_STEP * ITEM_READ_NS);
    for (size_t i = 0; i < ENTRIES_PER_STEP; i++) {
        const Entry *entry = entries_get(entries, census->cursor++);
        bool is_full = ranking->count == TOP_ENTRIES_MAX;
        if (entry && entry->uses > (is_full ? ranking->tallies[TOP_ENTRIES_MAX - 1].rows : 0)) {
            budget_spend(&table->budget, ranking->count * ITEM_READ_NS);
            rank(ranking, entry_text(entry), entry->uses);
        }
    }
    if (census->cursor < pool_end(&entries->pool))
        return;
    census->cursor = 0;
    if (++census->source == SOURCE_END)
        finish(table);
}

void census_step(Table *table) {
    while (census_is_running(table) && !budget_is_spent(&table->budget))
        read_some_entries(table);
}

void census_record_overflow(Table *table, Enq__Result result, Bytes owner, uint64_t now_s) {
    Census *census = start(table);
    if (census->overflow_count < OVERFLOWS_KEPT)
        census->overflows[census->overflow_count++] =
            (PendingOverflow){result, now_s, table->records->row_count, tally_of(owner, 0)};
    budget_allow(&table->budget, table->slice_ns);
    census_step(table);
}

bool table_top(Table *table, Search *search, size_t count, Enq__Overflow *top, Arena *arena) {
    if (!search->awaited_census) {
        search->awaited_census = start(table)->finished + 1;
        allow_request(table, search, 0);
        census_step(table);
    }
    if (table->census->finished < search->awaited_census)
        return false;
    describe(&table->census->latest, count, top, arena);
    return true;
}
