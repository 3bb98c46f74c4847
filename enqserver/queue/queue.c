// How waiters join the queue, watch what is in their way, and leave.
#include "enqserver/queue/queue.h"

#include "common/base/instant.h"

#include <stdlib.h>

// What a queued lock may cost beside itself: a list, its node, and a name of its own.
enum {
    LIST_COST_BYTES = sizeof(WaitList) + TRIE_UNIT_BYTES + sizeof(Entry),
    PARTIES_COST_BYTES = SLOT_COUNT * (sizeof(Party) + sizeof(Entry) + OWNER_BYTES_MAX),
};

// An arrival is a time, and then a count that keeps the arrivals of one moment apart.
enum {
    ARRIVAL_UNIT_US = 16,
    ARRIVAL_COUNT_BITS = 17,
};

uint64_t queue_arrival(const Waiters *waiters, uint64_t now_us, uint64_t waited_us) {
    uint64_t longest_us = WAIT_MS_MAX * US_PER_MS, counts = (uint64_t)1 << ARRIVAL_COUNT_BITS;
    uint64_t moment = (now_us + longest_us - MIN_OF(waited_us, longest_us)) / ARRIVAL_UNIT_US + 1;
    uint64_t arrival = moment * counts + waiters->arrivals % counts;
    return waited_us > 0 ? arrival : MAX_OF(arrival, waiters->last_arrival + 1);
}

static size_t party_size(const Enq__LockRequest *request) {
    size_t size = request->n_party * sizeof *request->party;
    for (size_t i = 0; i < request->n_party; i++)
        size += request->party[i].len;
    return size;
}

static size_t locks_size(Enq__Lock *const *locks, size_t count) {
    size_t size = count * (sizeof *locks + sizeof **locks);
    for (size_t i = 0; i < count; i++)
        size += locks[i]->name.len + locks[i]->argument.len;
    return size;
}

// One allocation is filled with aligned structures from the front, and text from the back.
typedef struct {
    uint8_t *front, *back;
} Space;

static void *carve(Space *space, size_t size) {
    space->front += size;
    return space->front - size;
}

static Bytes copy_text(Space *space, Bytes text) {
    space->back -= text.len;
    if (text.len > 0)
        memcpy(space->back, text.data, text.len);
    return bytes_of(space->back, text.len);
}

static Enq__Lock **copy_locks(Space *space, Enq__Lock *const *locks, size_t count) {
    Enq__Lock **copies = carve(space, count * sizeof *copies);
    for (size_t i = 0; i < count; i++) {
        copies[i] = carve(space, sizeof **copies);
        enq__lock__init(copies[i]);
        copies[i]->name = copy_text(space, locks[i]->name);
        copies[i]->argument = copy_text(space, locks[i]->argument);
        copies[i]->mode = locks[i]->mode;
        copies[i]->scope = locks[i]->scope;
    }
    return copies;
}

static size_t waiter_size(const Caller *caller, const Enq__LockRequest *request,
                          const Standing *standing) {
    return sizeof(Waiter) + request->n_locks * sizeof(QueuedLock) +
           standing->overtaken_count * sizeof(uint64_t) +
           locks_size(request->locks, request->n_locks) +
           locks_size(request->unlocks, request->n_unlocks) + request->owner.len +
           request->update_owner.len + party_size(request) + caller->labels.len;
}

static Waiter *copy_waiter(const Caller *caller, const Enq__LockRequest *request,
                           const Standing *standing, size_t size) {
    Space space = {.front = allocate_zeroed(size)};
    space.back = space.front + size;
    Waiter *waiter = carve(&space, sizeof *waiter + request->n_locks * sizeof(QueuedLock));
    waiter->lock_count = request->n_locks;
    waiter->standing = *standing;
    size_t overtaken_size = standing->overtaken_count * sizeof(uint64_t);
    if (overtaken_size > 0)
        waiter->standing.overtaken =
            memcpy(carve(&space, overtaken_size), standing->overtaken, overtaken_size);
    waiter->caller = *caller;
    waiter->caller.search = &waiter->search;
    waiter->caller.labels = copy_text(&space, caller->labels);

    Enq__LockRequest *copy = &waiter->request;
    enq__lock_request__init(copy);
    copy->owner = copy_text(&space, request->owner);
    copy->update_owner = copy_text(&space, request->update_owner);
    copy->n_locks = request->n_locks;
    copy->locks = copy_locks(&space, request->locks, request->n_locks);
    copy->n_unlocks = request->n_unlocks;
    copy->unlocks = copy_locks(&space, request->unlocks, request->n_unlocks);
    copy->wait_ms = request->wait_ms;
    copy->waited_us = request->waited_us;
    copy->detached = request->detached;
    copy->ttl_ms = request->ttl_ms;
    copy->token = request->token;
    copy->n_party = request->n_party;
    copy->party = carve(&space, request->n_party * sizeof *copy->party);
    for (size_t i = 0; i < request->n_party; i++)
        copy->party[i] = copy_text(&space, request->party[i]);
    return waiter;
}

static void join_list(Waiters *waiters, QueuedLock *queued, const ParsedLock *lock) {
    Probe probe;
    probe_init(&probe, text_set_use(&waiters->names, lock->name), lock->argument, lock->mode);
    TrieRef *root = lists_named(waiters, probe.name);
    Query query = {.probe = &probe, .modes = 1U << lock->mode};
    queued->slots = lock->slots;
    trie_search(&waiters->trie, *root, MATCH_SAME_ARGUMENT, &query);
    queued->list = query.oldest;
    budget_spend(&waiters->budget, TRIE_CHANGE_NS);
    if (!queued->list) {
        queued->list = pool_take(&waiters->lists);
        WaitList *list = list_at(waiters, queued->list);
        *list = (WaitList){.key = {.name = probe.name, .mode = lock->mode}};
        key_set_argument(&list->key, lock->argument, &waiters->blobs);
        TAILQ_INIT(&list->locks);
        trie_insert(&waiters->trie, root, &probe, queued->list);
        waiters->list_count++;
    }
    WaitList *list = list_at(waiters, queued->list);
    QueuedLock *before =
        TAILQ_EMPTY(&list->locks)
            ? NULL
            : (QueuedLock *)latest_before(waiters, list, queued_arrival(queued) + 1);
    if (before)
        TAILQ_INSERT_AFTER(&list->locks, before, queued, in_list);
    else
        TAILQ_INSERT_HEAD(&list->locks, queued, in_list);
}

static void leave_list(Waiters *waiters, QueuedLock *queued) {
    WaitList *list = list_at(waiters, queued->list);
    uint32_t name = list->key.name;
    TAILQ_REMOVE(&list->locks, queued, in_list);
    if (TAILQ_EMPTY(&list->locks)) {
        Probe probe;
        probe_of_key(&probe, &list->key);
        trie_remove(&waiters->trie, lists_named(waiters, name), &probe);
        key_clear(&list->key, &waiters->blobs);
        pool_give(&waiters->lists, queued->list);
        waiters->list_count--;
    }
    budget_spend(&waiters->budget, TRIE_CHANGE_NS);
    text_set_unuse(&waiters->names, name);
}

void queue_watch_row(Waiters *waiters, Waiter *waiter, RowId id) {
    ring_add(pool_reach(&waiters->row_watchers, id), &waiter->in_watchers);
}

void queue_watch_waiter(Waiter *waiter, Waiter *ahead) {
    ring_add(&ahead->watchers, &waiter->in_watchers);
}

static void row_loosened(void *context, RowId id) {
    Waiters *waiters = context;
    if (pool_has(&waiters->row_watchers, id))
        ring_move_all(&waiters->woken, POOL_AT(&waiters->row_watchers, Ring, id));
}

Waiter *queue_add(Waiters *waiters, const ParsedRequest *parsed, const Enq__LockRequest *request,
                  const Standing *standing, uint64_t deadline_us) {
    size_t size = waiter_size(parsed->caller, request, standing);
    size_t bytes = size + PARTIES_COST_BYTES + request->n_locks * LIST_COST_BYTES +
                   locks_size(request->locks, request->n_locks) + request->n_party * sizeof(Entry) +
                   party_size(request);
    if (waiters->count >= WAITERS_MAX || waiters->bytes + bytes > WAITER_BYTES_MAX)
        return NULL;
    Waiter *waiter = copy_waiter(parsed->caller, request, standing, size);
    waiter->waiters = waiters;
    waiter->bytes = bytes;
    waiters->bytes += bytes;
    waiters->count++;
    waiters->arrivals++;
    waiters->last_arrival = MAX_OF(waiters->last_arrival, standing->arrival);
    LIST_INSERT_HEAD(&waiters->all, waiter, in_all);
    waiter->ready.key = standing->arrival;
    waiter->due = (HeapNode){.key = deadline_us, .tie_break = standing->arrival};
    heap_add(&waiters->due, &waiter->due);

    EACH_SLOT (slot, BOTH_SLOTS) {
        uint32_t id = text_set_use(&waiters->owners[slot], parsed->owner[slot]);
        Party *party = pool_reach(&waiters->parties[slot], id);
        LIST_INSERT_HEAD(&party->waiters, waiter, in_party[slot]);
        waiter->standing.party[slot] = id;
    }
    for (size_t i = 0; i < request->n_party; i++)
        text_set_use(&waiters->companions, request->party[i]);
    for (size_t i = 0; i < waiter->lock_count; i++) {
        waiter->locks[i].waiter = waiter;
        join_list(waiters, &waiter->locks[i], &parsed->locks[i]);
    }
    waiters->table->loosened = row_loosened;
    return waiter;
}

void queue_leave(Waiters *waiters, Waiter *waiter) {
    search_reset(waiters->table, &waiter->search);
    ring_remove(&waiter->in_watchers);
    ring_move_all(&waiters->woken, &waiter->watchers);
    heap_remove(&waiters->due, &waiter->due);
    heap_remove(&waiters->ready, &waiter->ready);
    for (size_t i = 0; i < waiter->lock_count; i++)
        leave_list(waiters, &waiter->locks[i]);
    EACH_SLOT (slot, BOTH_SLOTS) {
        LIST_REMOVE(waiter, in_party[slot]);
        text_set_unuse(&waiters->owners[slot], waiter->standing.party[slot]);
    }
    for (size_t i = 0; i < waiter->request.n_party; i++)
        text_set_unuse(&waiters->companions,
                       text_set_find(&waiters->companions, waiter->request.party[i]));
    if (waiters->list_count == 0)
        waiters->table->loosened = NULL;
}

static Bytes *copy_cycle(const Bytes *cycle, size_t count) {
    size_t size = count * (sizeof *cycle + OWNER_BYTES_MAX);
    Space space = {.front = allocate_zeroed(size)};
    space.back = space.front + size;
    Bytes *copy = carve(&space, count * sizeof *copy);
    for (size_t i = 0; i < count; i++)
        copy[i] = copy_text(&space, cycle[i]);
    return copy;
}

void queue_end(Waiters *waiters, Waiter *waiter, const Verdict *verdict) {
    waiter->ending = *verdict;
    if (verdict->cycle)
        waiter->ending.cycle = copy_cycle(verdict->cycle, verdict->cycle_count);
    search_reset(waiters->table, &waiter->search);
    ring_remove(&waiter->in_watchers);
    ring_add(&waiters->woken, &waiter->in_watchers);
}

void queue_discard(Waiters *waiters, Waiter *waiter) {
    LIST_REMOVE(waiter, in_all);
    waiters->count -= !waiter->is_unheard;
    waiters->bytes -= waiter->bytes;
    free(waiter->ending.cycle);
    free(waiter);
}

// An owner that holds nothing has no identity yet, so each waiter's own decides.
void queue_cancel_owner(Waiters *waiters, const Caller *caller, Kind slot, Bytes id) {
    Verdict cancelled = {.result = ENQ__RESULT__CANCELLED};
    for (Waiter *waiter = first_of_owner(waiters, slot, id); waiter;
         waiter = LIST_NEXT(waiter, in_party[slot]))
        if (!waiter->ending.result &&
            (caller->is_operator || caller->identity == waiter->caller.identity))
            queue_end(waiters, waiter, &cancelled);
}

static void owner_expired(void *waiters, Bytes owner) {
    queue_cancel_owner(waiters, &(Caller){.is_operator = true}, KIND_DIALOG, owner);
}

Waiters *waiters_new(Table *table, uint64_t hash_key, WaiterFinished *finished, void *context) {
    Waiters *waiters = allocate_zeroed(sizeof *waiters);
    waiters->table = table;
    table->queue = waiters;
    table->expired = owner_expired;
    waiters->finished = finished;
    waiters->context = context;
    Slabs *slabs = &waiters->slabs;
    waiters->row_watchers = pool_of(sizeof(Ring), slabs);
    waiters->lists = pool_of(sizeof(WaitList), slabs);
    trie_init(&waiters->trie, &waiters->lists, slabs);
    text_set_init(&waiters->names, slabs, &waiters->blobs, hash_key);
    text_set_init(&waiters->companions, slabs, &waiters->blobs, hash_key);
    EACH_SLOT (slot, BOTH_SLOTS) {
        text_set_init(&waiters->owners[slot], slabs, &waiters->blobs, hash_key);
        waiters->parties[slot] = pool_of(sizeof(Party), slabs);
    }
    return waiters;
}

void waiters_cancel(Waiters *waiters, Waiter *waiter) {
    if (!waiter->ending.result)
        queue_end(waiters, waiter, &(Verdict){.result = ENQ__RESULT__CANCELLED});
    waiter->is_unheard = true;
    waiters->count--;
}

void waiters_free(Waiters *waiters) {
    if (!waiters)
        return;
    waiters->table->loosened = NULL;
    waiters->table->expired = NULL;
    while (!LIST_EMPTY(&waiters->all)) {
        search_reset(waiters->table, &LIST_FIRST(&waiters->all)->search);
        queue_discard(waiters, LIST_FIRST(&waiters->all));
    }
    POOL_EACH (&waiters->lists, id)
        key_clear(&list_at(waiters, id)->key, &waiters->blobs);
    EACH_SLOT (slot, BOTH_SLOTS) {
        text_set_free(&waiters->owners[slot]);
        pool_free(&waiters->parties[slot]);
    }
    text_set_free(&waiters->names);
    text_set_free(&waiters->companions);
    trie_free(&waiters->trie);
    pool_free(&waiters->lists);
    pool_free(&waiters->row_watchers);
    Buffer *buffers[] = {&waiters->due,       &waiters->ready,       &waiters->reached,
                         &waiters->overtaken, &waiters->found_lists, &waiters->found_rows};
    for (size_t i = 0; i < ARRAY_COUNT(buffers); i++)
        buffer_free(buffers[i]);
    blobs_free(&waiters->blobs);
    slabs_free(&waiters->slabs);
    free(waiters);
}
