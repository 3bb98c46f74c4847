// Finds a caller's own rows, and the rows that readers ask about.
#include "common/records/deltas.h"
#include "common/records/history.h"
#include "enqserver/table/keys.h"
#include "enqserver/table/owners.h"
#include "enqserver/table/request.h"
#include "enqserver/table/sweeps.h"

#include <stdlib.h>

enum {
    ALL_MODES = MODE_BIT(E) | MODE_BIT(S) | MODE_BIT(X) | MODE_BIT(O)
};

// ---- A caller's own rows ----

typedef struct {
    Table *table;
    const uint32_t *owner;
    unsigned slots;
} Seeker;

static inline void note_if_swept(const Seeker *seeker, const Row *row) {
    Table *table = seeker->table;
    EACH_SLOT (slot, table->sweeps.count > 0 ? row_slots(row) : 0)
        if (row->owner[slot] == seeker->owner[slot])
            table->met_swept_row |= row_live_slots(table, row) != row_slots(row);
}

static bool is_own_with_slots(const void *context, const void *item) {
    const Seeker *seeker = context;
    note_if_swept(seeker, item);
    unsigned slots = row_slots(item);
    return slots && (slots & seeker->slots) == seeker->slots && row_is_own(item, seeker->owner);
}

static bool has_seekers_slot(const void *context, const void *item) {
    const Seeker *seeker = context;
    const Row *row = item;
    note_if_swept(seeker, row);
    Kind slot = __builtin_ctz(seeker->slots);
    return row->owner[slot] == seeker->owner[slot] && !slot_is_handed_over(row, slot);
}

// Searches a set that has all the rows with the probe's key in which the owner has its slot. An
// argument has very few E and X rows, but any number of shared ones.
static inline void search_rows_of(Table *table, Probe *probe, Kind slot, uint32_t owner,
                                  Query *query) {
    if (mode_is_shared(probe->mode)) {
        const Holding *holding = holding_of(table, entry_at(table, slot, owner));
        trie_search(&table->trie, holding ? holding->shared_rows : 0, MATCH_SAME_ARGUMENT, query);
        return;
    }
    TrieRef same = keys_find(table, probe);
    if (!(same & TRIE_LEAF))
        trie_search(&table->trie, same, MATCH_ALL, query);
    else if (row_at(table, same & ~TRIE_LEAF)->key.mode == probe->mode)
        query_offer(query, same & ~TRIE_LEAF, &row_at(table, same & ~TRIE_LEAF)->key);
}

RowId find_own_row(Table *table, Probe *probe, const uint32_t *owner, unsigned slots) {
    Query query = {probe, 1U << probe->mode, is_own_with_slots,
                   .context = &(Seeker){table, owner, slots}};
    EACH_SLOT (slot, slots ? slots : BOTH_SLOTS)
        if (owner[slot])
            search_rows_of(table, probe, slot, owner[slot], &query);
    return query.oldest;
}

RowId find_row_to_unlock(Table *table, Probe *probe, const uint32_t *owner, Kind slot) {
    Query query = {probe, 1U << probe->mode, has_seekers_slot,
                   .context = &(Seeker){table, owner, 1U << slot}};
    search_rows_of(table, probe, slot, owner[slot], &query);
    if (!query.oldest || row_is_own(row_at(table, query.oldest), owner))
        return query.oldest;
    RowId own = find_own_row(table, probe, owner, 1U << slot);
    return own ? own : query.oldest;
}

// ---- Rows as clients see them ----

bool table_hide_swept(Table *table, RowView *view) {
    if (table->sweeps.count == 0)
        return true;
    const Row *row = row_at(table, view->id);
    unsigned slots = row_live_slots(table, row);
    view->backup |= row_is_marked_handed_over(table, row);
    if (!(slots & 1U << KIND_DIALOG)) {
        view->owner = bytes_of(NULL, 0);
        view->owner_count = view->owner_session = view->time_left_ms = 0;
    }
    if (!(slots & 1U << KIND_UPDATE)) {
        view->update_owner = bytes_of(NULL, 0);
        view->update_count = view->update_session = 0;
        view->backup = false;
    }
    return slots != 0;
}

bool table_row(Table *table, RowId id, RowView *view) {
    return records_row(table->records, id, view) && table_hide_swept(table, view);
}

static bool is_live(const void *table, const void *row) {
    return row_live_slots((Table *)table, row) != 0;
}

bool find_overlapping(Table *table, Bytes name, Text argument, unsigned modes, uint32_t enough,
                      IdList *rows) {
    Probe probe;
    probe_init(&probe, entry_find(table, KIND_NAME, name), argument, 0);
    rows->len = 0;
    Query query = {&probe, modes, is_live, table, &table->budget, rows, .enough = enough};
    return keys_search_overlapping(table, keys_find(table, &probe), &query);
}

static int by_acquisition(const void *a, const void *b, void *table) {
    uint64_t order_a = row_at(table, *(const RowId *)a)->key.order;
    uint64_t order_b = row_at(table, *(const RowId *)b)->key.order;
    return (order_a > order_b) - (order_a < order_b);
}

static bool is_live_hit(Table *table, const Search *search, uint32_t lock, const Row *row) {
    (void)search;
    (void)lock;
    return is_live(table, row);
}

bool table_each_overlapping(Table *table, Search *search, Bytes name, Bytes argument,
                            void (*visit)(void *context, const RowView *row), void *context) {
    Text parsed;
    REQUIRE(!argument_parse(argument, &parsed));
    IdList rows = {0}; // Its own, because `visit` may search again.
    Findings findings;
    allow_request(table, search, 0);
    bool is_answered = true;
    if (scanner_findings(&table->scanner, search, &findings)) {
        for (size_t i = 0; i < findings.count; i++)
            ids_push(&rows, findings.hits[i].row);
    } else if (!find_overlapping(table, name, parsed, ALL_MODES, INSPECT_ROWS_PER_PASS_MAX,
                                 &rows)) {
        is_answered = false;
        if (search)
            scanner_start_for_key(
                &table->scanner, search, name, argument,
                (Sought){.accept = is_live_hit, .enough = INSPECT_ROWS_PER_PASS_MAX});
    } else if (ids_count(&rows) > 1) {
        qsort_r(rows.data, ids_count(&rows), sizeof(RowId), by_acquisition, table);
    }
    RowView view;
    for (size_t i = 0; is_answered && i < ids_count(&rows); i++)
        if (table_row(table, ids_at(&rows, i), &view))
            visit(context, &view);
    buffer_free(&rows);
    return is_answered;
}

// ---- Tokens ----

bool answers_for_token(Table *table, const Row *row, uint64_t token) {
    if (!row->extended && token != row_first_token(row))
        return false;
    History history = history_of(table->records, row);
    EACH_SLOT (slot, BOTH_SLOTS & ~row_live_slots(table, row))
        history.slots[slot] = (SlotTokens){0};
    return history_has(&history, token);
}

bool grant_holds(Table *table, const uint32_t *owner, uint64_t token, Bytes name, Text argument) {
    uint32_t name_id = entry_find(table, KIND_NAME, name);
    for (unsigned mode = ENQ__MODE__E; name_id && mode <= ENQ__MODE__O; mode++) {
        Probe probe;
        probe_init(&probe, name_id, argument, mode);
        RowId id = find_own_row(table, &probe, owner, 0);
        if (id && answers_for_token(table, row_at(table, id), token))
            return true;
    }
    return false;
}

typedef struct {
    Table *table;
    uint64_t token;
} Fence;

static bool holds_token(const void *context, const void *row) {
    const Fence *fence = context;
    return answers_for_token(fence->table, row, fence->token);
}

static bool is_token_hit(Table *table, const Search *search, uint32_t lock, const Row *row) {
    (void)lock;
    const Enq__TokenCheck *request = search->sought.subject;
    return bytes_equal(key_argument(&row->key), search->key->argument) &&
           answers_for_token(table, row, request->token);
}

Verdict table_check_token(Table *table, Search *search, const Enq__TokenCheck *request) {
    Text argument;
    const char *problem = name_problem(request->name);
    if (!problem)
        problem = argument_parse(request->argument, &argument);
    if (problem)
        return refusal(ENQ__RESULT__INVALID, problem);
    Findings findings;
    if (scanner_findings(&table->scanner, search, &findings))
        return (Verdict){.result = findings.count > 0 ? ENQ__RESULT__OK : ENQ__RESULT__NOT_HELD};
    Probe probe;
    probe_init(&probe, entry_find(table, KIND_NAME, request->name), argument, 0);
    allow_request(table, search, 0);
    Query query = {&probe,         ALL_MODES,  holds_token, &(Fence){table, request->token},
                   &table->budget, .enough = 1};
    trie_search(&table->trie, keys_find(table, &probe), MATCH_ALL, &query);
    if (query.oldest || !query.is_cut_short)
        return (Verdict){.result = query.oldest ? ENQ__RESULT__OK : ENQ__RESULT__NOT_HELD};
    if (search)
        scanner_start_for_key(&table->scanner, search, request->name, argument.bytes,
                              (Sought){.accept = is_token_hit, .subject = request, .enough = 1});
    return put_off();
}
