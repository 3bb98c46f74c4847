// What is done to whole owners and rows: release, hand-over and deletion. None of it can fail
// half-way, so each row commits at once, while it is in the cache.
#include "enqserver/table/change.h"
#include "enqserver/table/indexes.h"
#include "enqserver/table/request.h"
#include "proto/client.pb-c.h"

typedef struct {
    uint32_t owner[SLOT_COUNT]; // 0 for a kind that is not released.
    bool keep_handed_over;
    uint32_t by_session; // Others are told.
} Release;

static unsigned slots_to_clear(const Release *release, const Row *row) {
    unsigned slots = 0;
    EACH_SLOT (slot, row_slots(row))
        if (row->owner[slot] == release->owner[slot] &&
            !(release->keep_handed_over && slot_is_handed_over(row, slot)))
            slots |= 1U << slot;
    return slots;
}

static bool concerns_another_session(const Table *table, const Release *release) {
    EACH_SLOT (slot, BOTH_SLOTS) {
        uint32_t owner = release->owner[slot];
        uint32_t session = owner ? entry_at(table, slot, owner)->session : 0;
        if (session && session != release->by_session)
            return true;
    }
    return false;
}

// Goes from the end of the owner's array, where removing a row moves none that is still to come.
static uint64_t release_rows_of(Table *table, const Release *release, Kind kind) {
    uint32_t owner = release->owner[kind];
    bool tell = concerns_another_session(table, release);
    uint64_t cleared = 0;
    for (uint32_t left = *entry_uses(table, kind, owner); left > 0; left--) {
        const RowId *rows = holding_at(table, kind, owner)->rows;
        if (left % TRIE_PREFETCH_KEYS == 0)
            prefetch_rows(table, rows + left - TRIE_PREFETCH_KEYS);
        RowId id = rows[left - 1];
        unsigned slots = slots_to_clear(release, row_at(table, id));
        if (!slots)
            continue;
        RowView view;
        if (tell && records_row(table->records, id, &view))
            tell_sessions(table, &view, slots, ENQ__NOTICE__CAUSE__RELEASED, release->by_session);
        change_clear_slots(table, id, slots);
        change_commit(table);
        cleared += slots == BOTH_SLOTS ? 2 : 1;
    }
    return cleared;
}

// Anyone may release what is handed over: the update task is another program.
static bool may_release(const Table *table, const Caller *caller, Kind slot, uint32_t owner) {
    return !belongs_to_another(entry_at(table, slot, owner), caller) ||
           holding_at(table, slot, owner)->handed_over == *entry_uses(table, slot, owner);
}

Verdict table_release(Table *table, const Caller *caller, const Enq__Release *request) {
    const Bytes ids[SLOT_COUNT] = {request->owner, request->update_owner};
    if (ids[KIND_DIALOG].len == 0 && ids[KIND_UPDATE].len == 0)
        return refusal(ENQ__RESULT__INVALID, "the release names no owner");
    EACH_SLOT (slot, BOTH_SLOTS)
        if (ids[slot].len > 0 && owner_problem(ids[slot]))
            return refusal(ENQ__RESULT__INVALID, owner_problem(ids[slot]));
    Release release = {.keep_handed_over = request->keep_handed_over,
                       .by_session = caller->session};
    EACH_SLOT (slot, BOTH_SLOTS) {
        release.owner[slot] = entry_find(table, slot, ids[slot]);
        if (release.owner[slot] && !may_release(table, caller, slot, release.owner[slot]))
            return not_permitted();
    }
    Verdict verdict = {0};
    EACH_SLOT (slot, BOTH_SLOTS)
        if (release.owner[slot])
            verdict.count += release_rows_of(table, &release, slot);
    return verdict;
}

// An owner with a handed-over slot belongs to no session, so each release empties its owner.
void table_release_session(Table *table, uint32_t session) {
    if (!pool_has(&table->session_owners, session))
        return;
    for (const EntryRef *first = POOL_AT(&table->session_owners, EntryRef, session); *first;) {
        Release release = {.by_session = session};
        release.owner[ref_kind(*first)] = ref_id(*first);
        release_rows_of(table, &release, ref_kind(*first));
    }
}

Verdict table_hand_over(Table *table, const Caller *caller, const Enq__HandOver *request) {
    if (owner_problem(request->update_owner))
        return refusal(ENQ__RESULT__INVALID, owner_problem(request->update_owner));
    Verdict verdict = {0};
    uint32_t owner = entry_find(table, KIND_UPDATE, request->update_owner);
    if (!owner)
        return verdict;
    if (belongs_to_another(entry_at(table, KIND_UPDATE, owner), caller))
        return not_permitted();
    change_detach_owner(table, KIND_UPDATE, owner);
    Holding *holding = holding_at(table, KIND_UPDATE, owner);
    for (uint32_t i = 0; i < *entry_uses(table, KIND_UPDATE, owner); i++) {
        if (row_at(table, holding->rows[i])->backup)
            continue;
        change_edit(table, holding->rows[i])->backup = true;
        change_commit(table);
        holding->handed_over++;
        verdict.count++;
    }
    return verdict;
}

void table_delete_row(Table *table, RowId id) {
    RowView view;
    if (!records_row(table->records, id, &view))
        return;
    tell_sessions(table, &view, BOTH_SLOTS, ENQ__NOTICE__CAUSE__DELETED, 0);
    change_clear_slots(table, id, BOTH_SLOTS);
    change_commit(table);
}
