// Finds rows by name and argument.
#include "common/records/deltas.h"
#include "common/records/history.h"
#include "enqserver/table/request.h"

#include <stdlib.h>

enum {
    ALL_MODES = MODE_BIT(E) | MODE_BIT(S) | MODE_BIT(X) | MODE_BIT(O),
    SORTED_ROWS_MAX = 16 * KIB,
};

typedef struct {
    const uint32_t *owner;
    unsigned slots;
} Seeker;

static bool is_own_with_slots(const void *context, const void *item) {
    const Seeker *seeker = context;
    unsigned slots = row_slots(item);
    return slots && (slots & seeker->slots) == seeker->slots && row_is_own(item, seeker->owner);
}

static bool has_seekers_slot(const void *context, const void *item) {
    const Seeker *seeker = context;
    const Row *row = item;
    Kind slot = __builtin_ctz(seeker->slots);
    return row->owner[slot] == seeker->owner[slot] && !slot_is_handed_over(row, slot);
}

// Searches a set that has all the rows with the probe's key in which the owner has its slot. An
// argument has at most one E and one X row, but any number of shared ones.
static inline RowId oldest_of(Table *table, Query *query, Kind slot, uint32_t owner) {
    if (mode_is_shared(query->probe->mode))
        return trie_oldest(&table->shared_trie, &holding_at(table, slot, owner)->shared_rows,
                           query);
    return trie_oldest(&table->trie, rows_named(table, query->probe->name), query);
}

RowId find_own_row(Table *table, const Probe *probe, const uint32_t *owner, unsigned slots) {
    Seeker seeker = {owner, slots};
    Query query = {probe, MATCH_SAME_ARGUMENT, 1U << probe->mode, is_own_with_slots, &seeker,
                   false};
    RowId oldest = 0;
    EACH_SLOT (slot, slots ? slots : BOTH_SLOTS) {
        if (!owner[slot])
            continue;
        RowId id = oldest_of(table, &query, slot, owner[slot]);
        if (id && (!oldest || row_at(table, id)->key.order < row_at(table, oldest)->key.order))
            oldest = id;
    }
    return oldest;
}

RowId find_row_to_unlock(Table *table, const Probe *probe, const uint32_t *owner, Kind slot) {
    Seeker seeker = {owner, 1U << slot};
    Query query = {probe, MATCH_SAME_ARGUMENT, 1U << probe->mode, has_seekers_slot, &seeker, false};
    RowId oldest = oldest_of(table, &query, slot, owner[slot]);
    if (!oldest || row_is_own(row_at(table, oldest), owner))
        return oldest;
    RowId own = find_own_row(table, probe, owner, 1U << slot);
    return own ? own : oldest;
}

// Returns the set of the name's rows, or NULL.
static TrieRef *aim(Table *table, Bytes name, Text argument, Probe *probe) {
    uint32_t id = entry_find(table, KIND_NAME, name);
    probe_init(probe, id, argument, 0);
    return id ? rows_named(table, id) : NULL;
}

void find_overlapping(Table *table, Bytes name, Text argument, unsigned modes, IdList *rows) {
    Probe probe;
    Query query = {.probe = &probe, .match = MATCH_OVERLAP, .modes = modes};
    trie_collect(&table->trie, aim(table, name, argument, &probe), &query, rows);
}

static int by_acquisition(const void *a, const void *b, void *table) {
    uint64_t order_a = row_at(table, *(const RowId *)a)->key.order;
    uint64_t order_b = row_at(table, *(const RowId *)b)->key.order;
    return (order_a > order_b) - (order_a < order_b);
}

void table_each_overlapping(Table *table, Bytes name, Bytes argument,
                            bool (*visit)(void *context, const RowView *row), void *context) {
    Text parsed;
    if (argument_parse(argument, &parsed))
        return;
    IdList rows = {0}; // Its own, because `visit` may search again.
    find_overlapping(table, name, parsed, ALL_MODES, &rows);
    if (ids_count(&rows) > 1 && ids_count(&rows) <= SORTED_ROWS_MAX)
        qsort_r(rows.data, ids_count(&rows), sizeof(RowId), by_acquisition, table);
    RowView view;
    for (size_t i = 0; i < ids_count(&rows); i++)
        if (records_row(table->records, ids_at(&rows, i), &view) && !visit(context, &view))
            break;
    buffer_free(&rows);
}

static bool is_foreign(const void *owner, const void *item) {
    return !row_is_own(item, owner);
}

RowId table_find_blocker(Table *table, const Enq__LockRequest *request, size_t *rows_left,
                         size_t *lock_index) {
    ParsedRequest parsed;
    REQUIRE(request_parse(table, &(Caller){0}, request, &parsed, &(Verdict){0}));
    uint32_t owner[SLOT_COUNT];
    request_find_owners(table, &parsed, owner);
    for (uint32_t i = 0; i < parsed.lock_count; i++) {
        Probe probe;
        TrieRef *rows = aim(table, parsed.locks[i].name, parsed.locks[i].argument, &probe);
        // The search for a generic lock may walk through many rows that it does not report.
        size_t cost = probe.generic ? INSPECT_ROWS_PER_PASS_MAX / 3 : 1;
        *rows_left -= MIN_OF(cost, *rows_left);
        if (*rows_left == 0)
            break;
        Query query = {&probe,     MATCH_OVERLAP, modes_refusing(parsed.locks[i].mode),
                       is_foreign, owner,         false};
        RowId found = trie_oldest(&table->trie, rows, &query);
        if (found) {
            *lock_index = i;
            return found;
        }
    }
    return 0;
}

typedef struct {
    const Table *table;
    uint64_t token;
} Fence;

static bool answers_for_token(const void *context, const void *item) {
    const Fence *fence = context;
    const Row *row = item;
    if (!row->has_history && (fence->token < row_first_token(row) || fence->token > row->token))
        return false;
    History history = history_of(fence->table->records, row);
    return history_has(&history, fence->token);
}

Verdict table_check_token(Table *table, const Enq__TokenCheck *request) {
    Text argument;
    const char *problem = name_problem(request->name);
    if (!problem)
        problem = argument_parse(request->argument, &argument);
    if (problem)
        return refusal(ENQ__RESULT__INVALID, problem);
    Probe probe;
    Fence fence = {table, request->token};
    Query query = {&probe, MATCH_SAME_ARGUMENT, ALL_MODES, answers_for_token, &fence, false};
    bool held = trie_oldest(&table->trie, aim(table, request->name, argument, &probe), &query);
    return (Verdict){.result = held ? ENQ__RESULT__OK : ENQ__RESULT__NOT_HELD};
}
