#include "enqserver/table/sweeps.h"

#include "common/records/deltas.h"
#include "enqserver/table/clearing.h"
#include "enqserver/table/owners.h"

#include <stdlib.h>

struct Sweep {
    Table *table;
    uint32_t id; // Of its record, from which the mark borrows.
    Mark mark;
    Progress progress;
    Search search; // While this runs, the sweep is not in Sweeps.all.
    TAILQ_ENTRY(Sweep) in_all, in_promotions;
};

// A marked owner has one mark, or any number of promotions. The index of its entry tells which.
typedef enum {
    PROMOTES,
    RELEASED,
    RELEASED_UNLESS_HANDED_OVER,
    HANDED_OVER,
} OwnerFate;

static OwnerFate fate_under(const Mark *mark) {
    if (mark->kind == MARK_RELEASE)
        return mark->keep_handed_over ? RELEASED_UNLESS_HANDED_OVER : RELEASED;
    return mark->kind == MARK_HAND_OVER ? HANDED_OVER : PROMOTES;
}

// PROMOTES, which changes no slot, also stands for an owner without a mark.
static OwnerFate fate_of(Table *table, const Row *row, Kind slot) {
    TextSet *owners = &table->sweeps.owners[slot];
    uint32_t found = text_set_find(owners, entry_text(entry_at(table, slot, row->owner[slot])));
    return found ? text_set_at(owners, found)->index[0] : PROMOTES;
}

// ---- What the marks mean ----

static bool session_is_ending(Table *table, const Entry *owner) {
    return table->sweeps.ending_sessions > 0 && owner->session &&
           session_owners(table, owner->session)->is_ending;
}

bool owner_is_marked(Table *table, Kind slot, Bytes id) {
    uint32_t owner = entry_find(table, slot, id);
    return text_set_find(&table->sweeps.owners[slot], id) ||
           (owner && session_is_ending(table, entry_at(table, slot, owner)));
}

bool row_is_marked_handed_over(Table *table, const Row *row) {
    return row->owner[KIND_UPDATE] && fate_of(table, row, KIND_UPDATE) == HANDED_OVER;
}

unsigned row_unreleased_slots(Table *table, const Row *row) {
    unsigned slots = row_slots(row);
    EACH_SLOT (slot, table->sweeps.count > 0 ? row_slots(row) : 0) {
        budget_spend(&table->budget, POINTER_NS);
        OwnerFate fate = fate_of(table, row, slot);
        if (session_is_ending(table, entry_at(table, slot, row->owner[slot])) || fate == RELEASED ||
            (fate == RELEASED_UNLESS_HANDED_OVER && !slot_is_handed_over(row, slot)))
            slots &= ~(1U << slot);
    }
    return slots;
}

unsigned sweeps_live_slots(Table *table, const Row *row) {
    const Sweep *sweep;
    if (row->key.mode == ENQ__MODE__O)
        TAILQ_FOREACH (sweep, &table->sweeps.promotions, in_promotions)
            if (promotion_deletes(table, &sweep->mark, row))
                return 0;
    return row_unreleased_slots(table, row);
}

bool may_have_promoted_rows(Table *table, Kind slot, const Entry *owner) {
    if (table->sweeps.promotion_count == 0 || !holding_of(table, owner) ||
        !holding_of(table, owner)->shared_rows)
        return false;
    for (uint32_t i = 0; i < owner->uses; i++) {
        budget_spend(&table->budget, POINTER_NS);
        if (budget_is_spent(&table->budget) ||
            !row_live_slots(table, row_at(table, owner_row(table, slot, owner, i))))
            return true;
    }
    return false;
}

// ---- Their life ----

static void on_scan_report(void *context);

static void take_up(Table *table, uint32_t id) {
    Sweeps *sweeps = &table->sweeps;
    Sweep *sweep = allocate_zeroed(sizeof *sweep);
    *sweep = (Sweep){table, id, .search = {on_scan_report, .context = sweep}};
    const Mark *mark = &sweep->mark;
    REQUIRE(mark_unpack(entry_text(entries_at(&table->records->marks, id)), &sweep->mark));
    TAILQ_INSERT_TAIL(&sweeps->all, sweep, in_all);
    sweeps->count++;
    EACH_SLOT (slot, BOTH_SLOTS) {
        if (mark->owner[slot].len == 0)
            continue;
        uint32_t owner = text_set_use(&sweeps->owners[slot], mark->owner[slot]);
        text_set_at(&sweeps->owners[slot], owner)->index[0] = fate_under(mark);
    }
    if (mark->kind == MARK_PROMOTION) {
        TAILQ_INSERT_TAIL(&sweeps->promotions, sweep, in_promotions);
        sweeps->promotion_count++;
    } else if (mark->kind == MARK_SESSION_END) {
        session_owners(table, mark->session)->is_ending = true;
        sweeps->ending_sessions++;
    }
}

// For one that is not in Sweeps.all.
static void put_down(Table *table, Sweep *sweep) {
    Sweeps *sweeps = &table->sweeps;
    const Mark *mark = &sweep->mark;
    sweeps->count--;
    EACH_SLOT (slot, BOTH_SLOTS) {
        uint32_t owner = text_set_find(&sweeps->owners[slot], mark->owner[slot]);
        if (owner)
            text_set_unuse(&sweeps->owners[slot], owner);
    }
    if (mark->kind == MARK_PROMOTION) {
        TAILQ_REMOVE(&sweeps->promotions, sweep, in_promotions);
        sweeps->promotion_count--;
    } else if (mark->kind == MARK_SESSION_END) {
        session_owners(table, mark->session)->is_ending = false;
        sweeps->ending_sessions--;
    }
    search_reset(table, &sweep->search);
    free(sweep);
}

static void finish(Table *table, Sweep *sweep) {
    uint32_t id = sweep->id;
    put_down(table, sweep);
    records_set_mark(table->records, id, bytes_of(NULL, 0));
    write_mark(table->service.deltas, id, bytes_of(NULL, 0));
    table->progress++;
}

void sweeps_unload(Table *table) {
    Sweeps *sweeps = &table->sweeps;
    for (Sweep *sweep; (sweep = TAILQ_FIRST(&sweeps->all));) {
        TAILQ_REMOVE(&sweeps->all, sweep, in_all);
        put_down(table, sweep);
    }
    while (!TAILQ_EMPTY(&sweeps->promotions))
        put_down(table, TAILQ_FIRST(&sweeps->promotions));
}

void sweeps_load(Table *table) {
    sweeps_unload(table);
    POOL_EACH (&table->records->marks.pool, id)
        if (entries_get(&table->records->marks, id))
            take_up(table, id);
}

// ---- Sweeping ----

static bool is_promoted_away(Table *table, const Search *search, uint32_t lock, const Row *row) {
    (void)lock;
    return promotion_deletes(table, search->sought.subject, row);
}

static void on_scan_report(void *context) {
    Sweep *sweep = context;
    Table *table = sweep->table;
    Findings findings;
    REQUIRE(scanner_findings(&table->scanner, &sweep->search, &findings));
    for (size_t i = 0; i < findings.count; i++)
        delete_promoted_row(table, findings.hits[i].row);
    if (table->scanner.is_last_report)
        finish(table, sweep);
}

static bool sweep_promotion(Table *table, Sweep *sweep) {
    const Mark *mark = &sweep->mark;
    PromotionStatus status = clear_promoted_rows(table, mark);
    if (status == PROMOTION_NEEDS_SCAN)
        scanner_start_for_key(&table->scanner, &sweep->search, mark->name, mark->argument.bytes,
                              (Sought){.accept = is_promoted_away,
                                       .subject = mark,
                                       .enough = table->slice_ns / 2 / NOTICE_NS + 1,
                                       .goes_on = true});
    return status == PROMOTION_DONE;
}

static bool sweep_rows(Table *table, Sweep *sweep) {
    switch (sweep->mark.kind) {
    case MARK_RELEASE:
        return clear_owners(table, &sweep->mark, &sweep->progress);
    case MARK_HAND_OVER:
        return hand_over_rows(table, &sweep->mark, &sweep->progress);
    case MARK_SESSION_END:
        return clear_session(table, sweep->mark.session);
    default:
        return sweep_promotion(table, sweep);
    }
}

// It goes to the back, so that a small sweep does not wait for a large one.
static void take_turn(Table *table, Sweep *sweep) {
    TAILQ_REMOVE(&table->sweeps.all, sweep, in_all);
    budget_spend(&table->budget, ROW_CHANGE_NS);
    if (sweep_rows(table, sweep))
        finish(table, sweep);
    else if (!sweep->search.is_running)
        TAILQ_INSERT_TAIL(&table->sweeps.all, sweep, in_all);
}

static bool may_change_durable_slots(Table *table, const Mark *mark) {
    if (mark->kind == MARK_PROMOTION)
        return table->records->durable_count > 0;
    EACH_SLOT (slot, BOTH_SLOTS) {
        uint32_t owner = mark->owner[slot].len ? entry_find(table, slot, mark->owner[slot]) : 0;
        if (owner && !entry_at(table, slot, owner)->session)
            return true;
    }
    return false;
}

void sweeps_add(Table *table, const Mark *mark) {
    Mark recorded = *mark;
    recorded.is_durable = may_change_durable_slots(table, mark);
    table->durable_changes += recorded.is_durable;
    if (recorded.is_durable && mark->kind == MARK_PROMOTION && table->service.loosened_durable)
        table->service.loosened_durable(table->service.context, bytes_of(NULL, 0));
    Buffer packed = {0};
    mark_pack(&packed, &recorded);
    uint32_t id = pool_take(&table->records->marks.pool);
    records_set_mark(table->records, id, buffer_bytes(&packed));
    write_mark(table->service.deltas, id, buffer_bytes(&packed));
    buffer_free(&packed);
    take_up(table, id);
}

bool sweeps_have_work(const Sweeps *sweeps) {
    return !TAILQ_EMPTY(&sweeps->all);
}

// A promotion that ran out of time in a short turn would take the long way for no reason.
void sweeps_step(Table *table) {
    while (sweeps_have_work(&table->sweeps) && budget_left_ns(&table->budget) > table->slice_ns / 2)
        take_turn(table, TAILQ_FIRST(&table->sweeps.all));
}
