// Holds the table, its queue and its copies against the reference, under seeded requests.
// ENQ_TABLE_SEEDS sets how many seeds run, and ENQ_TABLE_FIRST_SEED where they start.
#include "common/base/limits.h"
#include "common/base/memory.h"
#include "tests/unit/table/copies.h"
#include "tests/unit/table/world.h"

#include <stdlib.h>

enum {
    DEFAULT_SEEDS = 60,
    SMALL_TABLE_BYTES = 4 * KIB,
};

static uint64_t results_seen[ENQ__RESULT__NOT_SERVING + 1], waiters_granted, late_deadlocks;
static uint64_t scans, requests_beside_work;

static bool lacks_room(const World *world, const Verdict *verdict) {
    return world->bytes_max == SMALL_TABLE_BYTES &&
           (verdict->result == ENQ__RESULT__TABLE_FULL ||
            verdict->result == ENQ__RESULT__QUOTA_EXCEEDED);
}

// Checks the answer to the waiter at `index`, which leaves the queue.
static void check_answer(World *world, size_t index, const Verdict *verdict) {
    ReferenceWaiter waiter = world->queue.waiters[index];
    Enq__Result result = reference_judge_waiter(&world->queue, index);
    reference_dequeue(&world->queue, index);
    results_seen[verdict->result]++;
    if (lacks_room(world, verdict)) {
        // Lack of room for a check also hides what the other locks would have met without it.
        CHECK(result == ENQ__RESULT__OK || waiter.request->n_locks > 1);
        return;
    }
    if (verdict->result == ENQ__RESULT__QUEUED_AHEAD && world->bytes_max == SMALL_TABLE_BYTES)
        return;
    CHECK(verdict->result == result);
    if (result == ENQ__RESULT__QUEUED_AHEAD)
        return;
    waiter.caller.now_s = world->step;
    ReferenceVerdict wanted = reference_lock(&world->reference, &waiter.caller, waiter.request);
    CHECK(verdict->token == wanted.token && verdict->lock_index == wanted.lock_index);
    CHECK(verdict->not_held_count == wanted.not_held_count);
    if (result == ENQ__RESULT__FOREIGN_LOCK || result == ENQ__RESULT__OWN_LOCK) {
        if (wanted.holder.token > world->reference.last_token)
            wanted.holder.token = verdict->holder->token;
        CHECK(reference_row_equals(&wanted.holder, verdict->holder));
        CHECK(verdict->holder->token <= world->reference.last_token);
    }
}

static size_t index_of(World *world, uint64_t id) {
    size_t index = 0;
    while (index < world->queue.count && world->queue.waiters[index].id != id)
        index++;
    CHECK(index < world->queue.count);
    return index;
}

static bool is_blocked(Enq__Result result) {
    return result == ENQ__RESULT__FOREIGN_LOCK || result == ENQ__RESULT__QUEUED_AHEAD;
}

static bool is_listed(void *context, const WaiterView *waiter) {
    uint64_t *id = context;
    *id = waiter->ticket.id == *id ? 0 : *id;
    return true;
}

// Which waiter of a cycle goes is the queue's choice. It leaves at once and is called back later.
static void follow_deadlocks(World *world) {
    bool in_cycle[REFERENCE_WAITERS_MAX] = {false};
    for (size_t i = 0; i < world->queue.count; i++)
        in_cycle[i] = reference_in_cycle(&world->queue, i);
    for (size_t i = world->queue.count; i > 0; i--) {
        const ReferenceWaiter *waiter = &world->queue.waiters[i - 1];
        uint64_t missing = waiter->id;
        waiters_each_of_owner(world->waiters, waiter->request->owner, is_listed, &missing);
        if (!missing)
            continue;
        CHECK(in_cycle[i - 1]);
        world->expected[missing] = ENQ__RESULT__DEADLOCK;
        world->deadlocked[missing] = *waiter;
        world->callbacks_owed++;
        late_deadlocks++;
        reference_dequeue(&world->queue, i - 1);
    }
}

static void finished(void *context, Ticket ticket, const Verdict *verdict) {
    World *world = context;
    world->transcript = world->transcript * 31 + ticket.id + verdict->cycle_count;
    // A waiter is in no cycle once another request has taken all of its locks for it.
    const ReferenceWaiter *victim = &world->deadlocked[ticket.id];
    if (victim->request && reference_repeated_token(&world->reference, victim->request)) {
        ReferenceVerdict wanted =
            reference_lock(&world->reference, &victim->caller, victim->request);
        CHECK(verdict->result == wanted.result && verdict->token == wanted.token);
        world->callbacks_owed--;
        return;
    }
    if (world->expected[ticket.id]) {
        CHECK(verdict->result == world->expected[ticket.id]);
        CHECK((verdict->cycle_count >= 2) == (verdict->result == ENQ__RESULT__DEADLOCK));
        results_seen[verdict->result]++;
        world->callbacks_owed--;
        return;
    }
    size_t index = index_of(world, ticket.id);
    CHECK(!is_blocked(verdict->result) || world->queue.waiters[index].deadline_us <= world->step);
    waiters_granted += verdict->token != 0;
    check_answer(world, index, verdict);
    follow_deadlocks(world);
}

static void taken_away(void *context, uint32_t session, int cause, const RowView *row) {
    World *world = context;
    CHECK(row && (session == row->owner_session || session == row->update_session));
    world->transcript = world->transcript * 31 + row->id + cause;
    world->notices++;
}

static void serve(World *world, Records *records, Table *standby, uint64_t hash_key) {
    uint64_t checksum = records_checksum(records);
    Table *table = standby ? standby : table_new(records, hash_key);
    TableIndexStatus status;
    while ((status = table_index_step(table)) == TABLE_INDEX_MORE)
        continue;
    CHECK(status == TABLE_INDEX_DONE);
    world->table = table;
    table_serve(table, &(TableService){world->bytes_max, 60, &world->deltas, taken_away, world,
                                       .slice_ns = world->slice_ns});
    world->waiters = waiters_new(table, hash_key, finished, world);
    CHECK(checksum == records_checksum(records) && world->deltas.len == 0);
}

typedef struct {
    World *world;
    Caller caller;
    Enq__LockRequest *lock;
    Enq__Release release;
    bool hands_over;
} Call;

static bool try_lock(void *context, Search *search) {
    const Call *call = context;
    World *world = call->world;
    const Enq__LockRequest *request = call->lock;
    Caller caller = call->caller;
    caller.search = search;
    ReferenceWaiter newcomer = {
        world->step, caller, call->lock, world->step + request->wait_ms, {0}};
    size_t index = reference_enqueue(&world->queue, &newcomer);
    bool waits = request->wait_ms > 0 && is_blocked(reference_judge_waiter(&world->queue, index));
    Verdict verdict;
    Waiter *waiter = world->handles[newcomer.id] =
        waiters_lock(world->waiters, &caller, request, (Ticket){.id = newcomer.id},
                     newcomer.deadline_us, &verdict);
    if (verdict.is_put_off) {
        reference_dequeue(&world->queue, index);
        scans += search && search->is_running;
        return false;
    }
    if (!waits || (!waiter && lacks_room(world, &verdict))) {
        CHECK(!waiter);
        check_answer(world, index, &verdict);
        follow_deadlocks(world);
    } else if (reference_in_cycle(&world->queue, index)) {
        CHECK(!waiter && verdict.result == ENQ__RESULT__DEADLOCK && verdict.cycle_count >= 2);
        reference_dequeue(&world->queue, index);
    } else {
        CHECK(waiter);
    }
    return true;
}

static void lock(World *world) {
    RowView row;
    bool about_a_row = chance(&world->workload, 60) && random_row(world, &row);
    Enq__LockRequest *request = random_request(&world->workload, about_a_row ? &row : NULL);
    if (world->queue.count + 1 == REFERENCE_WAITERS_MAX)
        request->wait_ms = 0;
    Caller caller = random_caller(&world->workload, request->owner, world->step);
    // A server gives a session's number out again only when its rows are swept.
    while (table_session_is_ending(world->table, caller.session))
        table_work(world->table);
    until_answered(world->table, try_lock, &(Call){world, caller, .lock = request});
}

static void expect_cancelled(World *world, const Caller *caller, int slot, Bytes owner) {
    for (size_t i = world->queue.count; i > 0; i--) {
        const ReferenceWaiter *waiter = &world->queue.waiters[i - 1];
        if (owner.len > 0 && bytes_equal(reference_owner(waiter->request, slot), owner) &&
            (caller->is_operator || caller->identity == waiter->caller.identity)) {
            world->expected[waiter->id] = ENQ__RESULT__CANCELLED;
            world->callbacks_owed++;
            reference_dequeue(&world->queue, i - 1);
        }
    }
}

static bool try_release(void *context, Search *search) {
    Call *call = context;
    World *world = call->world;
    const Caller *caller = &call->caller;
    call->caller.search = search;
    Enq__HandOver hand_over = {.update_owner = call->release.update_owner};
    Verdict verdict = call->hands_over ? waiters_hand_over(world->waiters, caller, &hand_over)
                                       : waiters_release(world->waiters, caller, &call->release);
    if (verdict.is_put_off)
        return false;
    ReferenceVerdict wanted = call->hands_over
                                  ? reference_hand_over(&world->reference, caller, &hand_over)
                                  : reference_release(&world->reference, caller, &call->release);
    CHECK(verdict.result == wanted.result && verdict.count == wanted.count);
    if (verdict.result == ENQ__RESULT__OK) {
        expect_cancelled(world, caller, 0, call->release.owner);
        expect_cancelled(world, caller, 1, call->release.update_owner);
    }
    return true;
}

static void release_or_hand_over(World *world) {
    Workload *workload = &world->workload;
    Bytes owner = random_owner(workload);
    Call call = {world, random_caller(workload, owner, world->step), .release.update_owner = owner};
    call.hands_over = chance(workload, 25);
    if (!call.hands_over) {
        call.release.keep_handed_over = chance(workload, 30);
        call.release.update_owner = chance(workload, 30) ? bytes_of(NULL, 0) : owner;
        if (!call.release.update_owner.len || chance(workload, 50))
            call.release.owner = chance(workload, 70) ? owner : random_owner(workload);
    }
    until_answered(world->table, try_release, &call);
}

static void cancel(World *world, size_t index) {
    waiters_cancel(world->waiters, world->handles[world->queue.waiters[index].id]);
    reference_dequeue(&world->queue, index);
}

static void end_session(World *world) {
    uint32_t session = 1 + random_below(&world->workload, 4);
    for (size_t i = world->queue.count; i > 0; i--)
        if (world->queue.waiters[i - 1].caller.session == session)
            cancel(world, i - 1);
    waiters_release_session(world->waiters, session);
    reference_release_session(&world->reference, session);
}

static void delete_row(World *world) {
    RowView row;
    if (!random_row(world, &row))
        return;
    Enq__Lock lock = {.name = row.name, .argument = row.argument};
    reference_delete_row(&world->reference, check_overlapping(world, &lock, row.id));
    waiters_delete_row(world->waiters, row.id);
}

// Odd seeds feed the backup from the replica, and even ones from the server.
static void start(World *world, Records *records, uint64_t hash_key) {
    world->replica = copy_by_snapshot(records);
    serve(world, records, world->standby, hash_key);
    world->standby = world->seed % 4 < 2 ? table_new(world->replica, hash_key + 1) : NULL;
    records_mirror_durable(world->seed % 2 ? world->replica : records, &world->mirrored);
}

static void fail_over(World *world, uint64_t hash_key) {
    replicate(world);
    world->callbacks_owed = 0;
    TableUsage before = table_usage(world->table);
    waiters_free(world->waiters);
    world->queue.count = 0;
    discard_table(world->table);
    records_mirror_durable(world->replica, NULL);
    start(world, world->replica, hash_key);
    TableUsage after = table_usage(world->table);
    CHECK(after.bytes.now == before.bytes.now && after.owners.now == before.owners.now);
    CHECK(after.arguments.now == before.arguments.now && after.locks.now == before.locks.now);
}

static void act(World *world) {
    Workload *workload = &world->workload;
    requests_beside_work += table_has_work(world->table);
    if (chance(workload, workload->release_percent))
        release_or_hand_over(world);
    else if (chance(workload, workload->release_percent / 4))
        end_session(world);
    else if (chance(workload, 1))
        delete_row(world);
    else if (chance(workload, 2) && world->queue.count > 0)
        cancel(world, random_below(workload, world->queue.count));
    else
        lock(world);
}

static void check_settled(World *world) {
    CHECK(world->callbacks_owed == 0 && waiters_count(world->waiters) == world->queue.count);
    for (size_t i = 0; i < world->queue.count; i++) {
        CHECK(reference_judge_waiter(&world->queue, i) != ENQ__RESULT__OK);
        CHECK(!reference_in_cycle(&world->queue, i));
        CHECK(world->queue.waiters[i].deadline_us > world->step);
    }
    CHECK(records_row_count(table_records(world->table)) == world->reference.count);
    CHECK(records_last_token(table_records(world->table)) == world->reference.last_token);
    // A row that two sweeps take away is reported by only one of them.
    CHECK(world->notices == world->reference.notices || world->leaves_work);
}

// Returns a hash of everything that the table put out.
static uint64_t run(uint64_t seed, uint64_t hash_key) {
    World *world = allocate_zeroed(sizeof *world);
    world->seed = seed;
    world->workload = workload_new(seed);
    world->queue.reference = &world->reference;
    world->bytes_max = seed % 5 == 0 ? SMALL_TABLE_BYTES : 64 * MIB;
    // Short slices send even these few rows through marks, scans and the backfill.
    world->slice_ns =
        seed % 3 == 0 ? 0 : 100 + random_below(&world->workload, 40) * (seed % 7 * 10);
    world->leaves_work = seed % 3 == 1;
    world->filling = records_new();
    world->backup = records_new();
    start(world, records_new(), hash_key);
    for (world->step = 1; world->step <= STEPS; world->step++) {
        if (world->leaves_work) // A search that ends grants at the time of the latest settling.
            waiters_settle(world->waiters, world->step, world->step);
        act(world);
        bool finishes = !world->leaves_work || world->step % 16 == 0;
        if (chance(&world->workload, 30))
            table_work(world->table);
        while (waiters_next_deadline_us(world->waiters) <= world->step ||
               (finishes && table_has_work(world->table))) {
            waiters_settle(world->waiters, world->step, world->step);
            if (finishes)
                table_work(world->table);
        }
        if (finishes)
            check_settled(world);
        replicate(world);
        if (finishes || chance(&world->workload, 20))
            check_overlapping(world, random_lock(&world->workload), 0);
        if (world->step % 32 == 0) {
            check_all_rows(world);
            check_tokens(world);
            replicate(world);
            check_backup(world);
        }
        if (world->step % 250 == 0)
            fail_over(world, hash_key + world->step);
    }
    uint64_t transcript = world->transcript;
    waiters_free(world->waiters);
    discard_table(world->table);
    table_free(world->standby);
    Records *copies[] = {world->replica, world->filling, world->backup};
    for (size_t i = 0; i < ARRAY_COUNT(copies); i++)
        records_free(copies[i]);
    buffer_free(&world->deltas);
    buffer_free(&world->mirrored);
    reference_free(&world->reference);
    arena_free(&world->workload.memory);
    free(world);
    return transcript;
}

static uint64_t setting(const char *name, uint64_t otherwise) {
    return getenv(name) ? strtoull(getenv(name), NULL, 10) : otherwise;
}

// Long enough for a run of many seeds.
TestSuite(property, .timeout = 3600);

Test(property, table_queue_and_copies_follow_the_reference) {
    uint64_t first = setting("ENQ_TABLE_FIRST_SEED", 1);
    for (uint64_t i = 0; i < setting("ENQ_TABLE_SEEDS", DEFAULT_SEEDS); i++)
        run(first + i, first + i);
    // The workload is only worth something if it reaches every answer.
    const Enq__Result reached[] = {ENQ__RESULT__OK,           ENQ__RESULT__FOREIGN_LOCK,
                                   ENQ__RESULT__OWN_LOCK,     ENQ__RESULT__OWNER_IN_USE,
                                   ENQ__RESULT__QUEUED_AHEAD, ENQ__RESULT__NO_OPTIMISTIC_LOCK,
                                   ENQ__RESULT__CANCELLED,    ENQ__RESULT__NOT_PERMITTED,
                                   ENQ__RESULT__TABLE_FULL,   ENQ__RESULT__NOT_HELD};
    for (size_t i = 0; i < ARRAY_COUNT(reached); i++)
        cr_expect_gt(results_seen[reached[i]], 0, "result %d never came up", reached[i]);
    cr_expect(waiters_granted > 0 && late_deadlocks > 0 && scans > 0 && requests_beside_work > 0);
}

Test(property, nothing_depends_on_the_hash_key) {
    for (uint64_t seed = 1; seed <= 4; seed++)
        cr_assert_eq(run(seed, 1), run(seed, 0xDEADBEEFCAFE), "seed %lu", seed);
}
