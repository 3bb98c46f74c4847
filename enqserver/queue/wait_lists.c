// Who is ahead of whom in the queue.
#include "enqserver/queue/queue.h"

#include <stdlib.h>

enum {
    EXCLUSIVE_MODES = MODE_BIT(E) | MODE_BIT(X) | MODE_BIT(R),
    ALL_MODES = EXCLUSIVE_MODES | MODE_BIT(S) | MODE_BIT(O),
};

unsigned modes_contending(unsigned lock_mode) {
    return mode_is_shared(lock_mode) ? EXCLUSIVE_MODES : ALL_MODES;
}

unsigned modes_refused_by(unsigned row_mode) {
    unsigned modes = 0;
    for (unsigned lock_mode = 0; lock_mode <= ENQ__MODE__R; lock_mode++)
        modes |= (modes_refusing(lock_mode) >> row_mode & 1) << lock_mode;
    return modes;
}

void find_lists(Waiters *waiters, Bytes name, Text argument, unsigned modes) {
    waiters->steps++;
    waiters->found_lists.len = 0;
    uint32_t id = dictionary_find(&waiters->names, name);
    if (!id)
        return;
    Probe probe;
    probe_init(&probe, id, argument, 0);
    Query query = {.probe = &probe, .match = MATCH_OVERLAP, .modes = modes};
    trie_collect(&waiters->trie, &dictionary_at(&waiters->names, id)->value, &query,
                 &waiters->found_lists);
}

int compare_arrivals(const void *a, const void *b) {
    uint64_t first = *(const uint64_t *)a, second = *(const uint64_t *)b;
    return (first > second) - (first < second);
}

bool must_yield(const Standing *standing, unsigned slots, const QueuedLock *earlier) {
    const Standing *other = &earlier->waiter->standing;
    bool foreign = false;
    EACH_SLOT (slot, slots | earlier->slots)
        foreign |= standing->party[slot] != other->party[slot];
    return foreign && (standing->overtaken_count == 0 ||
                       !bsearch(&other->arrival, standing->overtaken, standing->overtaken_count,
                                sizeof(uint64_t), compare_arrivals));
}

// The latest queued lock that arrived before `arrival`. It is usually near one end, so both ends
// look.
static const QueuedLock *latest_before(const WaitList *list, uint64_t arrival) {
    const QueuedLock *front = TAILQ_FIRST(&list->locks),
                     *back = TAILQ_LAST(&list->locks, QueuedLocks);
    while (queued_arrival(back) >= arrival) {
        if (queued_arrival(front) >= arrival)
            return queued_before(front);
        front = TAILQ_NEXT(front, in_list);
        back = queued_before(back);
    }
    return back;
}

// The modes of the queued locks that overlap this lock and are sure to be blocked by the request's
// owners, who hold the same argument. This spares a holder that locks again a search of its whole
// queue.
static unsigned modes_plainly_blocked(Waiters *waiters, const ParsedRequest *parsed,
                                      const Standing *standing, const ParsedLock *lock) {
    Table *table = waiters->table;
    uint32_t owner[SLOT_COUNT];
    request_find_owners(table, parsed, owner);
    Probe probe;
    probe_init(&probe, entry_find(table, KIND_NAME, lock->name), lock->argument, 0);
    unsigned modes = 0;
    for (; probe.name && probe.mode <= ENQ__MODE__O; probe.mode++)
        EACH_SLOT (slot, BOTH_SLOTS)
            if (!standing->party[slot] && find_own_row(table, &probe, owner, 1U << slot))
                modes |= modes_refused_by(probe.mode);
    return modes;
}

// Among `found_lists`, but for those in `skipped_modes`.
static Waiter *latest_ahead(Waiters *waiters, const Standing *standing, const ParsedLock *lock,
                            const QueuedLock *own, unsigned skipped_modes) {
    const QueuedLock *latest = NULL;
    for (size_t i = 0; i < ids_count(&waiters->found_lists); i++) {
        uint32_t id = ids_at(&waiters->found_lists, i);
        const WaitList *list = list_at(waiters, id);
        if (skipped_modes >> list->key.mode & 1)
            continue;
        const QueuedLock *queued =
            own && own->list == id ? queued_before(own) : latest_before(list, standing->arrival);
        for (; queued && !must_yield(standing, lock->slots, queued); waiters->steps++)
            queued = queued_before(queued);
        if (queued && (!latest || queued_arrival(queued) > queued_arrival(latest)))
            latest = queued;
    }
    return latest ? latest->waiter : NULL;
}

Ahead find_ahead(Waiters *waiters, const ParsedRequest *parsed, const Standing *standing,
                 const QueuedLock *locks, bool skip_blocked) {
    uint64_t work_end = work_done(waiters) + REQUEST_ROWS_SEARCHED_MAX / ITEMS_SCANNED_PER_STEP;
    for (uint32_t i = 0; i < parsed->lock_count; i++) {
        if (work_done(waiters) > work_end)
            return (Ahead){.gave_up = true};
        const ParsedLock *lock = &parsed->locks[i];
        find_lists(waiters, lock->name, lock->argument, modes_contending(lock->mode));
        if (waiters->found_lists.len == 0)
            continue;
        unsigned skipped =
            skip_blocked ? modes_plainly_blocked(waiters, parsed, standing, lock) : 0;
        Waiter *waiter = latest_ahead(waiters, standing, lock, locks ? &locks[i] : NULL, skipped);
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
    find_lists(waiters, name, parsed, ALL_MODES);
    Buffer list = {0};
    const QueuedLock *queued;
    for (size_t i = 0; i < ids_count(&waiters->found_lists); i++)
        TAILQ_FOREACH (queued, &list_at(waiters, ids_at(&waiters->found_lists, i))->locks, in_list)
            list_waiter(&list, queued->waiter);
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
