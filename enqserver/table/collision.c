#include "enqserver/table/collision.h"

#include "enqserver/table/change.h"
#include "enqserver/table/keys.h"
#include "enqserver/table/sweeps.h"

// The rule reads the request as it came, which outlives its parsed form during a scan.
static bool promotes_before(Table *table, const Enq__LockRequest *request, uint32_t index,
                            bool with_checks, const Row *row) {
    budget_spend(&table->budget, index);
    for (uint32_t i = 0; i < index; i++) {
        const Enq__Lock *lock = request->locks[i];
        if (lock->mode != ENQ__MODE__R && !(with_checks && lock->mode == ENQ__MODE__C))
            continue;
        budget_spend(&table->budget, POINTER_NS + row->key.len);
        if (entry_has_text(entry_at(table, KIND_NAME, row->key.name), lock->name) &&
            texts_overlap(key_text(&row->key), (Text){lock->argument, false}))
            return true;
    }
    return false;
}

// For a row that overlaps the lock, in one of the modes that may refuse it. An owner with a time to
// live may repeat any request, so not even X makes it collide with itself.
static inline bool refuses(Table *table, const Enq__LockRequest *request, uint32_t index,
                           bool with_checks, const uint32_t *owner, const Row *row) {
    unsigned slots = row_live_slots(table, row);
    if (!slots)
        return false;
    if (slots_are_own(row, slots, owner))
        return !request->ttl_ms && (row->key.mode == ENQ__MODE__X ||
                                    mode_judged(request->locks[index]->mode) == ENQ__MODE__X);
    return row->key.mode != ENQ__MODE__O ||
           !promotes_before(table, request, index, with_checks, row);
}

static bool refuses_judged(const void *context, const void *row) {
    const Judged *judged = context;
    return refuses(judged->table, judged->parsed->request, judged->index, judged->with_checks,
                   judged->owner, row);
}

bool collision_is_promoted_away(const Judged *judged, const Row *row) {
    return row->key.mode == ENQ__MODE__O && !row_is_own(row, judged->owner) &&
           promotes_before(judged->table, judged->parsed->request, judged->index,
                           judged->with_checks, row);
}

// ---- By a scan ----

// A check must hold up as if the checks before it were granted, and a real lock without them.
static bool is_hit(Table *table, const Search *search, uint32_t index, const Row *row) {
    const Enq__LockRequest *request = search->sought.subject;
    Enq__Mode asked = request->locks[index]->mode;
    if (!(modes_refusing(mode_judged(asked)) >> row->key.mode & 1))
        return false;
    budget_spend(&table->budget, POINTER_NS);
    const uint32_t owner[SLOT_COUNT] = {entry_find(table, KIND_DIALOG, request->owner),
                                        entry_find(table, KIND_UPDATE, update_owner_of(request))};
    return refuses(table, request, index, mode_judged(asked) != asked, owner, row);
}

// A request's rows are its own, so only X makes two of its locks collide.
static bool either_is_x(const Search *search, uint32_t earlier, uint32_t later) {
    const Enq__LockRequest *request = search->sought.subject;
    return !request->ttl_ms && (mode_judged(request->locks[earlier]->mode) == ENQ__MODE__X ||
                                mode_judged(request->locks[later]->mode) == ENQ__MODE__X);
}

void collision_start_scan(Table *table, const ParsedRequest *parsed) {
    const Enq__LockRequest *request = parsed->request;
    scanner_start(&table->scanner, parsed->caller->search,
                  (Sought){request->locks, request->n_locks, is_hit, either_is_x, request,
                           .enough = REFUSING_ROWS_COMPARED_MAX});
}

// Nothing refuses the locks that have no hit, unless the scan ended early. But then one that has a
// hit refuses the request.
static RowId find_among_hits(const Judged *judged, const Findings *findings, Query *query) {
    Table *table = judged->table;
    bool has_hit = false;
    for (size_t i = 0; i < findings->count && findings->hits[i].lock <= judged->index; i++) {
        const Hit *hit = &findings->hits[i];
        has_hit |= hit->lock == judged->index;
        if (hit->lock == judged->index && hit->row)
            query_offer(query, hit->row, &row_at(table, hit->row)->key);
    }
    for (size_t i = 0; has_hit && i < change_edit_count(table); i++) {
        RowId id = change_edited_row(table, i);
        const Key *key = &row_at(table, id)->key;
        if (query->modes >> key->mode & 1 &&
            key_compare_argument(key, query->probe, true).position == END_POSITION)
            query_offer(query, id, key);
    }
    return query->oldest;
}

Collision collision_find(const Judged *judged, const Probe *probe, TrieRef same) {
    Table *table = judged->table;
    const ParsedRequest *parsed = judged->parsed;
    Query query = {probe,          modes_refusing(parsed->locks[judged->index].mode),
                   refuses_judged, judged,
                   &table->budget, .enough = parsed->refusers_sought};
    Findings findings;
    if (scanner_findings(&table->scanner, parsed->caller->search, &findings))
        return (Collision){.row = find_among_hits(judged, &findings, &query)};
    bool is_known = keys_search_overlapping(table, same, &query);
    return (Collision){is_known ? query.oldest : 0, !is_known};
}

static bool is_foreign(const void *context, const void *row) {
    const Judged *judged = context;
    unsigned slots = row_live_slots(judged->table, row);
    return !slots_are_own(row, slots, judged->owner);
}

RowId table_find_blocker(Table *table, const Enq__LockRequest *request, size_t *lock_index) {
    ParsedRequest parsed;
    REQUIRE(request_parse(table, &(Caller){0}, request, &parsed, &(Verdict){0}));
    allow_request(table, NULL, 0);
    uint32_t owner[SLOT_COUNT];
    request_find_owners(table, &parsed, owner);
    for (uint32_t i = 0; i < parsed.lock_count && !budget_is_spent(&table->budget); i++) {
        Probe probe;
        probe_of_lock(table, &parsed.locks[i], &probe);
        budget_spend(&table->budget, POINTER_NS);
        Query query = {&probe, modes_refusing(probe.mode), is_foreign,
                       &(Judged){table, .owner = owner}, .budget = &table->budget};
        keys_search_overlapping(table, keys_find(table, &probe), &query);
        if (query.oldest) {
            *lock_index = i;
            return query.oldest;
        }
    }
    return 0;
}
