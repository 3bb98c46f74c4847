// Finds the waiters that an owner blocks, directly or through others.
//
// A waiter waits for the owners of the foreign slots that refuse it, and for the earlier waiters to
// which it must yield. An owner waits wherever a waiter presents it, or names it in its party. The
// search runs against these arrows, so it costs nothing for an owner that is in nobody's way. It is
// bounded: a cycle beyond its reach lasts until a wait runs out.
#include "enqserver/queue/queue.h"

#include "enqserver/table/owners.h"
#include "enqserver/table/sweeps.h"

#include <stdlib.h>

enum {
    QUICK_SEARCH_NS = 64 * POINTER_NS,
    RETURN_SEARCH_NS = 2048 * POINTER_NS,
};

typedef struct {
    Waiters *waiters;
    // It stops at this waiter, or at any that presents the goal party.
    const Waiter *goal;
    Kind goal_slot;
    uint32_t goal_party;
    Waiter *found;
} DeadlockSearch;

// What the queued locks of a list may be waiting for: an owner's slot, or an earlier one.
typedef struct {
    Waiter *waiter; // The one that was reached before, or NULL.
    Bytes owner;
    Kind slot;
    uint32_t party;
    const QueuedLock *queued;
} Obstacle;

static DeadlockSearch begin(Waiters *waiters) {
    waiters->round++;
    waiters->reached.len = 0;
    return (DeadlockSearch){.waiters = waiters};
}

static bool goes_on(const DeadlockSearch *search) {
    return !search->found && !budget_is_spent(&search->waiters->budget);
}

static void reach(DeadlockSearch *search, Waiter *waiter, const Obstacle *obstacle) {
    waiter->search_round = search->waiters->round;
    waiter->waits_for = obstacle->waiter;
    waiter->waits_for_owner = obstacle->owner;
    list_waiter(&search->waiters->reached, waiter);
    budget_spend(&search->waiters->budget, POINTER_NS);
    if (waiter == search->goal || waiter->standing.party[search->goal_slot] == search->goal_party)
        search->found = waiter;
}

static bool is_in_the_way(const Obstacle *obstacle, const QueuedLock *queued) {
    if (queued->waiter->ending.result)
        return false;
    if (obstacle->queued)
        return must_yield(&queued->waiter->standing, queued->slots, obstacle->queued);
    return queued->waiter->standing.party[obstacle->slot] != obstacle->party;
}

static void follow_list(DeadlockSearch *search, WaitList *list, const Obstacle *obstacle) {
    uint64_t round = search->waiters->round;
    if (list->search_round != round) {
        list->search_round = round;
        list->unreached = TAILQ_LAST(&list->locks, QueuedLocks);
    }
    uint64_t after = obstacle->queued ? queued_arrival(obstacle->queued) : 0;
    for (const QueuedLock *queued = list->unreached;
         queued && queued_arrival(queued) > after && goes_on(search);
         queued = queued_before(queued), budget_spend(&search->waiters->budget, POINTER_NS)) {
        if (queued->waiter->search_round != round && is_in_the_way(obstacle, queued))
            reach(search, queued->waiter, obstacle);
        if (queued == list->unreached && queued->waiter->search_round == round)
            list->unreached = queued_before(queued);
    }
}

static void follow_lists(DeadlockSearch *search, Bytes name, Text argument, unsigned modes,
                         const Obstacle *obstacle) {
    Waiters *waiters = search->waiters;
    find_lists(waiters, name, argument, modes);
    for (size_t i = 0; i < ids_count(&waiters->found_lists) && goes_on(search); i++)
        follow_list(search, list_at(waiters, ids_at(&waiters->found_lists, i)), obstacle);
}

static bool holds_slot(Table *table, const Row *row, Kind slot) {
    return row_live_slots(table, row) >> slot & 1 && !slot_is_handed_over(row, slot);
}

static void follow_each_row(DeadlockSearch *search, const Entry *owner, const Obstacle *obstacle) {
    Table *table = search->waiters->table;
    for (uint32_t i = 0; i < owner->uses && goes_on(search); i++) {
        const Row *row = row_at(table, owner_row(table, obstacle->slot, owner, i));
        budget_spend(&search->waiters->budget, POINTER_NS);
        if (holds_slot(table, row, obstacle->slot))
            follow_lists(search, entry_text(entry_at(table, KIND_NAME, row->key.name)),
                         key_text(&row->key), modes_refused_by(row->key.mode), obstacle);
    }
}

// Replaces `found_rows` with those that would refuse the list's locks if they were foreign. It may
// use a share of the budget, and returns false if that is not enough.
static bool find_rows_against(Waiters *waiters, const WaitList *list) {
    Budget *table_budget = &waiters->table->budget;
    uint64_t before_ns = table_budget->spent_ns;
    budget_allow(table_budget, budget_left_ns(&waiters->budget) / 4);
    bool is_whole = find_overlapping(waiters->table, list_name(waiters, list), key_text(&list->key),
                                     modes_refusing(list->key.mode), 0, &waiters->found_rows);
    budget_spend(&waiters->budget, table_budget->spent_ns - before_ns +
                                       (2 + ids_count(&waiters->found_rows)) * POINTER_NS);
    return is_whole;
}

// Returns false if a list overlaps too many rows to read them.
static bool follow_each_list(DeadlockSearch *search, uint32_t owner, const Obstacle *obstacle) {
    Waiters *waiters = search->waiters;
    bool is_whole = true;
    budget_spend(&waiters->budget, (uint64_t)pool_end(&waiters->lists) * ITEM_READ_NS / 4);
    POOL_EACH (&waiters->lists, id) {
        WaitList *list = list_at(waiters, id);
        if (!goes_on(search))
            break;
        if (!list->key.name)
            continue;
        is_whole &= find_rows_against(waiters, list);
        for (size_t i = 0; i < ids_count(&waiters->found_rows); i++) {
            const Row *row = row_at(waiters->table, ids_at(&waiters->found_rows, i));
            if (row->owner[obstacle->slot] == owner &&
                holds_slot(waiters->table, row, obstacle->slot))
                follow_list(search, list, obstacle);
        }
    }
    return is_whole;
}

static void follow_owner(DeadlockSearch *search, Kind slot, Bytes id, uint32_t party,
                         Waiter *waiter) {
    Waiters *waiters = search->waiters;
    if (party && party_at(waiters, slot, party)->search_round == waiters->round)
        return;
    if (party)
        party_at(waiters, slot, party)->search_round = waiters->round;
    uint32_t owner = entry_find(waiters->table, slot, id);
    if (!owner)
        return;
    // An owner may hold far more locks than anyone waits for.
    Obstacle obstacle = {.waiter = waiter, .owner = id, .slot = slot, .party = party};
    const Entry *entry = entry_at(waiters->table, slot, owner);
    if (entry->uses <= 4 * waiters->list_count + pool_end(&waiters->lists) / 16 ||
        !follow_each_list(search, owner, &obstacle))
        follow_each_row(search, entry, &obstacle);
}

static void follow_owners(DeadlockSearch *search, const Enq__LockRequest *request,
                          const Standing *standing, Waiter *reached) {
    Waiters *waiters = search->waiters;
    const Bytes own[SLOT_COUNT] = {request->owner, update_owner_of(request)};
    EACH_SLOT (slot, BOTH_SLOTS) {
        follow_owner(search, slot, own[slot], standing->party[slot], reached);
        for (size_t i = 0; i < request->n_party && goes_on(search); i++) {
            budget_spend(&waiters->budget, POINTER_NS);
            follow_owner(search, slot, request->party[i],
                         text_set_find(&waiters->owners[slot], request->party[i]), reached);
        }
    }
}

static void follow_queued_locks(DeadlockSearch *search, const Waiter *waiter, Waiter *reached) {
    Waiters *waiters = search->waiters;
    for (size_t w = 0; w < waiter->lock_count && goes_on(search); w++) {
        const QueuedLock *queued = &waiter->locks[w];
        const WaitList *list = list_at(waiters, queued->list);
        Kind slot = queued->slots >> KIND_UPDATE ? KIND_UPDATE : KIND_DIALOG;
        Obstacle obstacle = {reached, party_id(waiters, slot, waiter->standing.party[slot]),
                             .queued = queued};
        follow_lists(search, list_name(waiters, list), key_text(&list->key),
                     modes_contending(list->key.mode), &obstacle);
    }
}

// Goes on from each waiter that has been reached.
static void spread(DeadlockSearch *search) {
    Waiters *waiters = search->waiters;
    for (size_t i = 0; i < waiters->reached.len / sizeof(Waiter *) && goes_on(search); i++) {
        Waiter *waiter = ((Waiter **)waiters->reached.data)[i];
        follow_owners(search, &waiter->request, &waiter->standing, waiter);
        follow_queued_locks(search, waiter, waiter);
    }
}

static DeadlockSearch search_from_request(Waiters *waiters, const ParsedRequest *parsed,
                                          const Standing *standing, const Waiter *goal) {
    DeadlockSearch search = begin(waiters);
    search.goal = goal;
    follow_owners(&search, parsed->request, standing, NULL);
    spread(&search);
    return search;
}

bool find_overtaken(Waiters *waiters, const ParsedRequest *parsed, Standing *standing) {
    allow_queue_search(waiters, parsed);
    search_from_request(waiters, parsed, standing, NULL);
    Waiter *const *reached = (Waiter **)waiters->reached.data;
    size_t count = waiters->reached.len / sizeof *reached;
    uint64_t *arrivals = (uint64_t *)buffer_reserve(&waiters->overtaken, count * sizeof *arrivals);
    for (size_t i = 0; i < count; i++)
        arrivals[i] = reached[i]->standing.arrival;
    qsort(arrivals, count, sizeof *arrivals, compare_arrivals);
    standing->overtaken = arrivals;
    standing->overtaken_count = count;
    return !budget_is_spent(&waiters->budget);
}

// The cycle runs from `closing` along waits_for, and from the end of that chain back to `closing`.
// Returns its latest waiter, and names the owners, starting with that waiter's.
static Waiter *describe_cycle(Waiters *waiters, Waiter *closing, Verdict *verdict) {
    Waiter *victim = closing, *before_victim = NULL, *last = closing;
    for (; last->waits_for; last = last->waits_for) {
        if (last->waits_for->standing.arrival > victim->standing.arrival) {
            victim = last->waits_for;
            before_victim = last;
        }
    }
    Arena *scratch = &waiters->table->scratch;
    verdict->result = ENQ__RESULT__DEADLOCK;
    verdict->message = NULL;
    verdict->cycle = arena_allocate(scratch, CYCLE_OWNERS_NAMED_MAX * sizeof(Bytes));
    const Waiter *first = before_victim ? before_victim : last, *member = first;
    do {
        verdict->cycle[verdict->cycle_count++] = arena_copy(scratch, member->waits_for_owner);
        member = member->waits_for ? member->waits_for : closing;
    } while (member != first && verdict->cycle_count < CYCLE_OWNERS_NAMED_MAX);
    return victim;
}

static bool is_waiting(Waiters *waiters, Kind slot, uint32_t owner) {
    Bytes id = entry_text(entry_at(waiters->table, slot, owner));
    return first_of_owner(waiters, slot, id) || text_set_find(&waiters->companions, id);
}

static bool holders_may_be_waiting(Waiters *waiters, const Waiter *waiter) {
    for (size_t w = 0; w < waiter->lock_count; w++) {
        if (!find_rows_against(waiters, list_at(waiters, waiter->locks[w].list)) ||
            budget_is_spent(&waiters->budget))
            return true;
        for (size_t i = 0; i < ids_count(&waiters->found_rows); i++) {
            const Row *row = row_at(waiters->table, ids_at(&waiters->found_rows, i));
            EACH_SLOT (slot, row_slots(row))
                if (is_waiting(waiters, slot, row->owner[slot]))
                    return true;
        }
    }
    return false;
}

// A new waiter yields to none that its owners block, so a cycle must leave it through a row. That
// gives a second way to rule one out, for an owner that many are waiting for.
bool find_deadlock(Waiters *waiters, const ParsedRequest *parsed, Waiter *waiter,
                   Verdict *verdict) {
    budget_allow(&waiters->budget, QUICK_SEARCH_NS);
    DeadlockSearch search = search_from_request(waiters, parsed, &waiter->standing, waiter);
    if (!search.found && !goes_on(&search)) {
        allow_queue_search(waiters, parsed);
        if (!holders_may_be_waiting(waiters, waiter))
            return false;
        search = search_from_request(waiters, parsed, &waiter->standing, waiter);
    }
    if (search.found)
        describe_cycle(waiters, waiter, verdict);
    else if (!goes_on(&search) && !parsed->caller->search)
        *verdict = put_off();
    return search.found || verdict->is_put_off;
}

// After a failover a whole queue comes back, so the search for each of its waiters is short.
bool may_block_its_holders(Waiters *waiters, const ParsedRequest *parsed, Waiter *waiter) {
    budget_allow(&waiters->budget, RETURN_SEARCH_NS);
    DeadlockSearch search = begin(waiters);
    search.goal = waiter;
    follow_owners(&search, parsed->request, &waiter->standing, NULL);
    follow_queued_locks(&search, waiter, NULL);
    spread(&search);
    if (search.found || goes_on(&search))
        return search.found;
    allow_queue_search(waiters, parsed);
    return holders_may_be_waiting(waiters, waiter);
}

// The request may have unlocked or promoted its own lock again.
static bool still_holds(Table *table, const ParsedRequest *parsed, const ParsedLock *lock,
                        Kind slot) {
    uint32_t owner[SLOT_COUNT];
    request_find_owners(table, parsed, owner);
    Probe probe;
    probe_init(&probe, entry_find(table, KIND_NAME, lock->name), lock->argument,
               mode_granted(lock->mode));
    return probe.name && find_own_row(table, &probe, owner, 1U << slot);
}

// A new cycle passes through a lock that was just granted, and a wait of the same owner.
static Waiter *find_cycle_through(Waiters *waiters, const ParsedRequest *parsed, Kind slot) {
    uint32_t party = text_set_find(&waiters->owners[slot], parsed->owner[slot]);
    if (!party)
        return NULL;
    DeadlockSearch search = begin(waiters);
    search.goal_slot = slot;
    search.goal_party = party;
    Obstacle obstacle = {.owner = parsed->owner[slot], .slot = slot, .party = party};
    for (uint32_t i = 0; i < parsed->lock_count && goes_on(&search); i++) {
        const ParsedLock *lock = &parsed->locks[i];
        if (!lock->check && lock->slots >> slot & 1 &&
            still_holds(waiters->table, parsed, lock, slot))
            follow_lists(&search, lock->name, lock->argument,
                         modes_refused_by(mode_granted(lock->mode)), &obstacle);
    }
    spread(&search);
    return search.found;
}

void break_cycles_after_grant(Waiters *waiters, const ParsedRequest *parsed) {
    budget_allow(&waiters->budget, QUEUE_SEARCH_NS_MAX);
    EACH_SLOT (slot, BOTH_SLOTS) {
        for (Waiter *closing; (closing = find_cycle_through(waiters, parsed, slot));) {
            Verdict verdict = {0};
            queue_end(waiters, describe_cycle(waiters, closing, &verdict), &verdict);
        }
    }
}
