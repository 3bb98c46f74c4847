#include "enqserver/table/clearing.h"

#include "enqserver/table/change.h"
#include "enqserver/table/keys.h"
#include "enqserver/table/lifetimes.h"
#include "enqserver/table/owners.h"
#include "enqserver/table/sweeps.h"
#include "proto/client.pb-c.h"

enum {
    ROWS_AHEAD = 8
};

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

static void prefetch_rows(Table *table, const Entry *owner, uint32_t left) {
    if (left <= 2 * ROWS_AHEAD)
        return;
    const RowId *rows = holding_of(table, owner)->rows;
    __builtin_prefetch(row_at(table, rows[left - 2 * ROWS_AHEAD]));
    keys_prefetch_row(table, row_at(table, rows[left - ROWS_AHEAD]));
}

// Goes down from *left, since removing a row moves none that is still to come. A session hears in
// full of as many rows as it keeps notices of, and of the last in each slice. The others it can
// count, by the gap in the numbers.
static bool release_rows(Table *table, const Release *release, Kind kind, uint32_t *left) {
    const Entry *owner = entry_at(table, kind, release->owner[kind]);
    *left = MIN_OF(*left, owner->uses);
    for (bool is_last = false; *left > 0 && !is_last; --*left) {
        is_last = budget_is_spent(&table->budget);
        prefetch_rows(table, owner, *left);
        RowId id = owner_row(table, kind, owner, *left - 1);
        unsigned slots = slots_to_clear(release, row_at(table, id));
        budget_spend(&table->budget, slots ? ROW_CHANGE_NS : POINTER_NS);
        if (!slots)
            continue;
        tell_sessions(table, id, slots, ENQ__NOTICE__CAUSE__RELEASED, release->by_session,
                      is_last || *left <= SESSION_NOTICES_MAX);
        change_clear_slots(table, id, slots);
        change_commit(table);
    }
    return *left == 0;
}

bool clear_owners(Table *table, const Mark *mark, Progress *progress) {
    Release release = {.keep_handed_over = mark->keep_handed_over, .by_session = mark->session};
    for (; progress->slot <= KIND_UPDATE; *progress = (Progress){.slot = progress->slot + 1}) {
        if (mark->owner[progress->slot].len == 0)
            continue;
        EACH_SLOT (slot, BOTH_SLOTS)
            release.owner[slot] =
                mark->owner[slot].len ? entry_find(table, slot, mark->owner[slot]) : 0;
        if (!progress->has_begun)
            *progress = (Progress){progress->slot, true, UINT32_MAX};
        if (release.owner[progress->slot] &&
            !release_rows(table, &release, progress->slot, &progress->left))
            return false;
    }
    return true;
}

// An owner with a handed-over slot belongs to no session, so each release empties its owner.
bool clear_session(Table *table, uint32_t session) {
    const EntryRef *first = &session_owners(table, session)->first_owner;
    for (bool is_last = false; *first && !is_last; is_last = budget_is_spent(&table->budget)) {
        Release release = {.by_session = session};
        release.owner[ref_kind(*first)] = ref_id(*first);
        budget_spend(&table->budget, ROW_CHANGE_NS);
        release_rows(table, &release, ref_kind(*first), &(uint32_t){UINT32_MAX});
    }
    return !*first;
}

bool hand_over_rows(Table *table, const Mark *mark, Progress *progress) {
    uint32_t id = entry_find(table, KIND_UPDATE, mark->owner[KIND_UPDATE]);
    if (!id)
        return true;
    change_detach_owner(table, KIND_UPDATE, id);
    Entry *owner = entry_at(table, KIND_UPDATE, id);
    Holding *holding = owner_holding(table, KIND_UPDATE, owner);
    progress->left = progress->has_begun ? MIN_OF(progress->left, owner->uses) : owner->uses;
    progress->has_begun = true;
    for (bool is_last = false; holding->handed_over < owner->uses && !is_last;) {
        is_last = budget_is_spent(&table->budget);
        RowId row = holding->rows[--progress->left];
        bool is_done = row_at(table, row)->backup;
        budget_spend(&table->budget, is_done ? POINTER_NS : 2 * ROW_CHANGE_NS);
        if (is_done)
            continue;
        change_edit(table, row)->backup = true;
        change_commit(table);
        holding->handed_over++;
    }
    return holding->handed_over == owner->uses;
}

bool promotion_deletes(Table *table, const Mark *mark, const Row *row) {
    budget_spend(&table->budget, key_compare_ns(&row->key));
    if (row->key.mode != ENQ__MODE__O || row_first_token(row) >= mark->token ||
        !entry_has_text(entry_at(table, KIND_NAME, row->key.name), mark->name) ||
        !texts_overlap(key_text(&row->key), mark->argument))
        return false;
    const uint32_t owner[SLOT_COUNT] = {entry_find(table, KIND_DIALOG, mark->owner[KIND_DIALOG]),
                                        entry_find(table, KIND_UPDATE, mark->owner[KIND_UPDATE])};
    return !slots_are_own(row, row_unreleased_slots(table, row), owner);
}

void take_row_away(Table *table, RowId id, int notice_cause) {
    tell_sessions(table, id, BOTH_SLOTS, notice_cause, 0, true);
    lifetime_note_loss(table, id);
    change_clear_slots(table, id, BOTH_SLOTS);
    change_commit(table);
}

void delete_promoted_row(Table *table, RowId id) {
    budget_spend(&table->budget, ROW_CHANGE_NS);
    take_row_away(table, id, ENQ__NOTICE__CAUSE__PROMOTED);
}

typedef struct {
    Table *table;
    const Mark *mark;
} Promotion;

static bool is_deleted(const void *context, const void *row) {
    const Promotion *promotion = context;
    return promotion_deletes(promotion->table, promotion->mark, row);
}

PromotionStatus clear_promoted_rows(Table *table, const Mark *mark) {
    Probe probe;
    probe_init(&probe, entry_find(table, KIND_NAME, mark->name), mark->argument, ENQ__MODE__O);
    table->found.len = 0;
    Query query = {&probe,
                   1U << ENQ__MODE__O,
                   is_deleted,
                   &(Promotion){table, mark},
                   &table->budget,
                   &table->found,
                   .enough = budget_left_ns(&table->budget) / NOTICE_NS + 1};
    bool is_exact = keys_search_overlapping(table, keys_find(table, &probe), &query);
    for (size_t i = 0; i < ids_count(&table->found); i++)
        delete_promoted_row(table, ids_at(&table->found, i));
    if (query.has_enough)
        return PROMOTION_GOES_ON;
    return is_exact ? PROMOTION_DONE : PROMOTION_NEEDS_SCAN;
}
