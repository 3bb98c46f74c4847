// Who is ahead of whom in the queue.
#include "enqserver/queue/queue.h"

#include "common/base/instant.h"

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
    budget_spend(&waiters->budget, POINTER_NS);
    waiters->found_lists.len = 0;
    uint32_t id = text_set_find(&waiters->names, name);
    if (!id)
        return;
    Probe probe;
    probe_init(&probe, id, argument, 0);
    // A walk that branches as much as reading every list would cost gives way to that.
    Budget walk = {.end_ns = (uint64_t)pool_end(&waiters->lists) * ITEM_READ_NS};
    Query query = {&probe, modes, .budget = &walk, .ids = &waiters->found_lists};
    walk.end_ns = MIN_OF(walk.end_ns, budget_left_ns(&waiters->budget));
    trie_search(&waiters->trie, *lists_named(waiters, id), MATCH_OVERLAP, &query);
    budget_spend(&waiters->budget, walk.spent_ns);
    if (!query.is_cut_short)
        return;
    waiters->found_lists.len = 0;
    query = (Query){&probe, modes, .budget = &waiters->budget, .ids = &waiters->found_lists};
    query_read_items(&query, &waiters->lists, NULL, 0);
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
    return foreign && !earlier->waiter->ending.result &&
           (standing->overtaken_count == 0 ||
            !bsearch(&other->arrival, standing->overtaken, standing->overtaken_count,
                     sizeof(uint64_t), compare_arrivals));
}

// It is usually near one end, so both ends look.
const QueuedLock *latest_before(Waiters *waiters, const WaitList *list, uint64_t arrival) {
    const QueuedLock *front = TAILQ_FIRST(&list->locks),
                     *back = TAILQ_LAST(&list->locks, QueuedLocks);
    while (queued_arrival(back) >= arrival) {
        if (queued_arrival(front) >= arrival)
            return queued_before(front);
        budget_spend(&waiters->budget, POINTER_NS);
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
        // Any waiter ahead will do, though the latest saves it from being woken in vain.
        if (latest && budget_is_spent(&waiters->budget))
            break;
        budget_spend(&waiters->budget, POINTER_NS);
        uint32_t id = ids_at(&waiters->found_lists, i);
        const WaitList *list = list_at(waiters, id);
        if (skipped_modes >> list->key.mode & 1)
            continue;
        const QueuedLock *queued = own && own->list == id
                                       ? queued_before(own)
                                       : latest_before(waiters, list, standing->arrival);
        for (; queued && !must_yield(standing, lock->slots, queued);
             budget_spend(&waiters->budget, POINTER_NS))
            queued = queued_before(queued);
        if (queued && (!latest || queued_arrival(queued) > queued_arrival(latest)))
            latest = queued;
    }
    return latest ? latest->waiter : NULL;
}

Ahead find_ahead(Waiters *waiters, const ParsedRequest *parsed, const Standing *standing,
                 const QueuedLock *locks, bool skip_blocked) {
    allow_queue_search(waiters, parsed);
    for (uint32_t i = 0; i < parsed->lock_count; i++) {
        const ParsedLock *lock = &parsed->locks[i];
        find_lists(waiters, lock->name, lock->argument, modes_contending(lock->mode));
        bool may_lack_lists = budget_is_spent(&waiters->budget);
        unsigned skipped = skip_blocked && waiters->found_lists.len > 0
                               ? modes_plainly_blocked(waiters, parsed, standing, lock)
                               : 0;
        Waiter *waiter = latest_ahead(waiters, standing, lock, locks ? &locks[i] : NULL, skipped);
        if (waiter || may_lack_lists)
            return (Ahead){waiter, i, .gave_up = !waiter};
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
        uint64_t waited_s = MIN_OF(waiter->request.waited_us / US_PER_MS, WAIT_MS_MAX) / 1000;
        WaiterView view = {waiter->ticket, &waiter->request, waiter->caller.labels,
                           waiter->caller.now_s - MIN_OF(waited_s, waiter->caller.now_s)};
        if ((i == 0 || waiter != listed[i - 1]) && !waiter->ending.result && !visit(context, &view))
            break;
    }
    buffer_free(list);
}

void waiters_each(Waiters *waiters, WaiterVisit *visit, void *context) {
    Buffer list = {0};
    for (Waiter *waiter = LIST_FIRST(&waiters->all);
         waiter && list.len < INSPECT_ROWS_PER_PASS_MAX * sizeof(Waiter *);
         waiter = LIST_NEXT(waiter, in_all))
        list_waiter(&list, waiter);
    visit_in_order(&list, visit, context);
}

void waiters_each_overlapping(Waiters *waiters, Bytes name, Bytes argument, WaiterVisit *visit,
                              void *context) {
    Text parsed;
    if (argument_parse(argument, &parsed))
        return;
    budget_allow(&waiters->budget, QUEUE_SEARCH_NS_MAX);
    find_lists(waiters, name, parsed, ALL_MODES);
    Buffer list = {0};
    for (size_t i = 0; i < ids_count(&waiters->found_lists); i++)
        for (const QueuedLock *queued =
                 TAILQ_FIRST(&list_at(waiters, ids_at(&waiters->found_lists, i))->locks);
             queued && list.len < INSPECT_ROWS_PER_PASS_MAX * sizeof(Waiter *);
             queued = TAILQ_NEXT(queued, in_list))
            list_waiter(&list, queued->waiter);
    visit_in_order(&list, visit, context);
}

void waiters_each_of_owner(Waiters *waiters, Bytes owner, WaiterVisit *visit, void *context) {
    Buffer list = {0};
    EACH_SLOT (slot, BOTH_SLOTS)
        for (Waiter *waiter = first_of_owner(waiters, slot, owner);
             waiter && list.len < 4 * sizeof(Waiter *) * WHY_ENTRIES_MAX;
             waiter = LIST_NEXT(waiter, in_party[slot]))
            list_waiter(&list, waiter);
    visit_in_order(&list, visit, context);
}
