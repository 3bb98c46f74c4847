#include "enqserver/service/chores.h"

static bool has_caught_up(const Chores *chores) {
    return chores->commit->acknowledged >= chores->last_batch ||
           chores->epoch != chores->node->state->record.epoch;
}

// A sweep must not run far ahead of the second copy: every reply would wait behind it.
static bool table_may_work(const Chores *chores) {
    return table_has_work(chores->node->table) &&
           (chores->unacknowledged_bytes < SWEPT_BYTES_AHEAD_MAX || has_caught_up(chores));
}

static void let_table_work(Chores *chores) {
    const State *state = chores->node->state;
    size_t before = chores->commit->deltas.len;
    table_work(chores->node->table);
    if (chores->commit->deltas.len == before)
        return;
    if (has_caught_up(chores))
        chores->unacknowledged_bytes = 0;
    chores->unacknowledged_bytes += chores->commit->deltas.len - before;
    chores->epoch = state->record.epoch;
    chores->last_batch = state->batch + 1;
}

static bool expiry_is_due(const Chores *chores) {
    return chores->live->to_check > 0 && chores->node->serving;
}

void chores_run(Chores *chores) {
    if (expiry_is_due(chores))
        live_sessions_expire(chores->live);
    waiters_settle(chores->node->waiters, now_us(chores->context), now_s(chores->context));
    if (table_may_work(chores))
        let_table_work(chores);
    postponed_work(chores->postponed);
}

uint64_t chores_due_us(const Chores *chores) {
    if (expiry_is_due(chores) || table_may_work(chores) || postponed_has_work(chores->postponed))
        return 0;
    return waiters_next_deadline_us(chores->node->waiters);
}
