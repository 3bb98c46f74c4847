// Who is ahead of whom in the queue.
#include "common/table/queue.h"

#include <stdlib.h>

enum {
    EXCLUSIVE_WANTS = MODE_BIT(E) | MODE_BIT(X) | MODE_BIT(R),
    ALL_WANTS = EXCLUSIVE_WANTS | MODE_BIT(S) | MODE_BIT(O),
};

unsigned modes_contending(unsigned want_mode) {
    return mode_is_shared(want_mode) ? EXCLUSIVE_WANTS : ALL_WANTS;
}

unsigned modes_refused_by(unsigned row_mode) {
    unsigned modes = 0;
    for (unsigned want_mode = 0; want_mode <= ENQ__MODE__R; want_mode++)
        modes |= (modes_refusing(want_mode) >> row_mode & 1) << want_mode;
    return modes;
}

void find_lines(Waiters *waiters, Bytes name, Text argument, unsigned modes) {
    waiters->steps++;
    waiters->found_lines.len = 0;
    uint32_t id = dictionary_find(&waiters->names, name);
    if (!id)
        return;
    Probe probe;
    probe_init(&probe, id, argument, 0);
    Query query = {.probe = &probe, .match = MATCH_OVERLAP, .modes = modes};
    trie_collect(&waiters->trie, &dictionary_at(&waiters->names, id)->value, &query,
                 &waiters->found_lines);
}

int compare_arrivals(const void *a, const void *b) {
    uint64_t first = *(const uint64_t *)a, second = *(const uint64_t *)b;
    return (first > second) - (first < second);
}

bool must_yield(const Standing *standing, unsigned slots, const Want *earlier) {
    const Standing *other = &earlier->waiter->standing;
    bool foreign = false;
    EACH_SLOT (slot, slots | earlier->slots)
        foreign |= standing->party[slot] != other->party[slot];
    return foreign && (standing->overtaken_count == 0 ||
                       !bsearch(&other->arrival, standing->overtaken, standing->overtaken_count,
                                sizeof(uint64_t), compare_arrivals));
}

// The latest want that arrived before `arrival`. It is usually near one end, so both ends look.
static const Want *latest_before(const Line *line, uint64_t arrival) {
    const Want *front = TAILQ_FIRST(&line->wants), *back = TAILQ_LAST(&line->wants, WantList);
    while (want_arrival(back) >= arrival) {
        if (want_arrival(front) >= arrival)
            return want_before(front);
        front = TAILQ_NEXT(front, in_line);
        back = want_before(back);
    }
    return back;
}

// The modes of the wants that overlap this lock and are sure to be blocked by the request's owners,
// who hold the same argument. This spares a holder that locks again a trace of its whole queue.
static unsigned modes_plainly_blocked(Waiters *waiters, const Demand *demand,
                                      const Standing *standing, const Wish *wish) {
    Table *table = waiters->table;
    uint32_t owner[SLOT_COUNT];
    demand_find_owners(table, demand, owner);
    Probe probe;
    probe_init(&probe, entry_find(table, KIND_NAME, wish->name), wish->argument, 0);
    unsigned modes = 0;
    for (; probe.name && probe.mode <= ENQ__MODE__O; probe.mode++)
        EACH_SLOT (slot, BOTH_SLOTS)
            if (!standing->party[slot] && find_own_row(table, &probe, owner, 1U << slot))
                modes |= modes_refused_by(probe.mode);
    return modes;
}

// Among `found_lines`, but for those in `skipped_modes`.
static Waiter *latest_ahead(Waiters *waiters, const Standing *standing, const Wish *wish,
                            const Want *own, unsigned skipped_modes) {
    const Want *latest = NULL;
    for (size_t i = 0; i < ids_count(&waiters->found_lines); i++) {
        uint32_t id = ids_at(&waiters->found_lines, i);
        const Line *line = line_at(waiters, id);
        if (skipped_modes >> line->key.mode & 1)
            continue;
        const Want *want =
            own && own->line == id ? want_before(own) : latest_before(line, standing->arrival);
        for (; want && !must_yield(standing, wish->slots, want); waiters->steps++)
            want = want_before(want);
        if (want && (!latest || want_arrival(want) > want_arrival(latest)))
            latest = want;
    }
    return latest ? latest->waiter : NULL;
}

Ahead find_ahead(Waiters *waiters, const Demand *demand, const Standing *standing,
                 const Want *wants, bool skip_blocked) {
    uint64_t work_end = work_done(waiters) + REQUEST_ROWS_SEARCHED_MAX / ITEMS_SCANNED_PER_STEP;
    for (uint32_t i = 0; i < demand->lock_count; i++) {
        if (work_done(waiters) > work_end)
            return (Ahead){.gave_up = true};
        const Wish *wish = &demand->locks[i];
        find_lines(waiters, wish->name, wish->argument, modes_contending(wish->mode));
        if (waiters->found_lines.len == 0)
            continue;
        unsigned skipped =
            skip_blocked ? modes_plainly_blocked(waiters, demand, standing, wish) : 0;
        Waiter *waiter = latest_ahead(waiters, standing, wish, wants ? &wants[i] : NULL, skipped);
        if (waiter)
            return (Ahead){.waiter = waiter, .lock_index = i};
    }
    return (Ahead){0};
}

static int by_arrival(const void *a, const void *b) {
    return compare_arrivals(&(*(Waiter *const *)a)->standing.arrival,
                            &(*(Waiter *const *)b)->standing.arrival);
}

// Visits a list of waiters, which may repeat some, and frees it.
static void visit_in_order(Buffer *list, WaiterVisit *visit, void *context) {
    Waiter **listed = (Waiter **)list->data;
    size_t count = list->len / sizeof *listed;
    if (count > 1)
        qsort((void *)listed, count, sizeof *listed, by_arrival);
    for (size_t i = 0; i < count; i++) {
        const Waiter *waiter = listed[i];
        WaiterView view = {waiter->ticket, &waiter->request, waiter->caller.labels,
                           waiter->caller.now_s};
        if ((i == 0 || waiter != listed[i - 1]) && !visit(context, &view))
            break;
    }
    buffer_free(list);
}

void waiters_each_overlapping(Waiters *waiters, Bytes name, Bytes argument, WaiterVisit *visit,
                              void *context) {
    Text parsed;
    if (argument_parse(argument, &parsed))
        return;
    find_lines(waiters, name, parsed, ALL_WANTS);
    Buffer list = {0};
    const Want *want;
    for (size_t i = 0; i < ids_count(&waiters->found_lines); i++)
        TAILQ_FOREACH (want, &line_at(waiters, ids_at(&waiters->found_lines, i))->wants, in_line)
            list_waiter(&list, want->waiter);
    visit_in_order(&list, visit, context);
}

void waiters_each_of_owner(Waiters *waiters, Bytes owner, WaiterVisit *visit, void *context) {
    Buffer list = {0};
    EACH_SLOT (slot, BOTH_SLOTS)
        for (Waiter *waiter = first_of_owner(waiters, slot, owner); waiter;
             waiter = LIST_NEXT(waiter, in_party[slot]))
            list_waiter(&list, waiter);
    visit_in_order(&list, visit, context);
}
