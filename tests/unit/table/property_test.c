// Holds the table, its queue and its copies against the reference, under seeded requests.
// ENQ_TABLE_SEEDS sets how many seeds run, and ENQ_TABLE_FIRST_SEED where they start.
#include "common/base/limits.h"
#include "common/base/memory.h"
#include "tests/unit/table/copies.h"
#include "tests/unit/table/world.h"

#include <stdlib.h>

enum {
    DEFAULT_SEEDS = 40,
    SMALL_TABLE_BYTES = 4 * KIB,
};

static uint64_t results_seen[ENQ__RESULT__NOT_SERVING + 1], waiters_granted, late_deadlocks;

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
        world->callbacks_owed++;
        late_deadlocks++;
        reference_dequeue(&world->queue, i - 1);
    }
}

static void finished(void *context, Ticket ticket, const Verdict *verdict) {
    World *world = context;
    world->transcript = world->transcript * 31 + ticket.id + verdict->cycle_count;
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
    CHECK(session == row->owner_session || session == row->update_session);
    world->transcript = world->transcript * 31 + row->id + cause;
    world->notices++;
}

static void serve(World *world, Records *records, uint64_t hash_key) {
    uint64_t checksum = records_checksum(records);
    Table *table = index_fully(records, hash_key);
    CHECK(table);
    world->table = table;
    table_serve(table, &(TableService){world->bytes_max, 60, &world->deltas, taken_away, world});
    world->waiters = waiters_new(table, hash_key, finished, world);
    CHECK(checksum == records_checksum(records) && world->deltas.len == 0);
}

static void lock(World *world) {
    RowView row;
    bool about_a_row = chance(&world->workload, 60) && random_row(world, &row);
    Enq__LockRequest *request = random_request(&world->workload, about_a_row ? &row : NULL);
    if (world->queue.count + 1 == REFERENCE_WAITERS_MAX)
        request->wait_ms = 0;
    Caller caller = random_caller(&world->workload, request->owner, world->step);
    ReferenceWaiter newcomer = {world->step, caller, request, world->step + request->wait_ms, {0}};
    size_t index = reference_enqueue(&world->queue, &newcomer);
    bool waits = request->wait_ms > 0 && is_blocked(reference_judge_waiter(&world->queue, index));
    Verdict verdict;
    Waiter *waiter = world->handles[newcomer.id] =
        waiters_lock(world->waiters, &caller, request, (Ticket){.id = newcomer.id},
                     newcomer.deadline_us, &verdict);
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
}

static void expect_cancelled(World *world, const Caller *caller, int slot, Bytes owner) {
    for (size_t i = world->queue.count; i > 0; i--) {
        const ReferenceWaiter *waiter = &world->queue.waiters[i - 1];
        if (bytes_equal(reference_owner(waiter->request, slot), owner) &&
            (caller->is_operator || caller->identity == waiter->caller.identity)) {
            world->expected[waiter->id] = ENQ__RESULT__CANCELLED;
            world->callbacks_owed++;
            reference_dequeue(&world->queue, i - 1);
        }
    }
}

static void release_or_hand_over(World *world) {
    Workload *workload = &world->workload;
    Bytes owner = random_owner(workload);
    Caller caller = random_caller(workload, owner, world->step);
    Enq__Release release = {.update_owner = owner};
    Verdict verdict;
    ReferenceVerdict wanted;
    if (chance(workload, 25)) {
        Enq__HandOver request = {.update_owner = owner};
        verdict = waiters_hand_over(world->waiters, &caller, &request);
        wanted = reference_hand_over(&world->reference, &caller, &request);
    } else {
        release.keep_handed_over = chance(workload, 30);
        release.update_owner = chance(workload, 30) ? bytes_of(NULL, 0) : owner;
        if (!release.update_owner.len || chance(workload, 50))
            release.owner = chance(workload, 70) ? owner : random_owner(workload);
        verdict = waiters_release(world->waiters, &caller, &release);
        wanted = reference_release(&world->reference, &caller, &release);
    }
    CHECK(verdict.result == wanted.result && verdict.count == wanted.count);
    if (verdict.result == ENQ__RESULT__OK) {
        expect_cancelled(world, &caller, 0, release.owner);
        expect_cancelled(world, &caller, 1, release.update_owner);
    }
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
    serve(world, records, hash_key);
    records_mirror_handed_over(world->seed % 2 ? world->replica : records, &world->mirrored);
}

static void fail_over(World *world, uint64_t hash_key) {
    TableUsage before = table_usage(world->table);
    waiters_free(world->waiters);
    world->queue.count = 0;
    discard_table(world->table);
    records_mirror_handed_over(world->replica, NULL);
    start(world, world->replica, hash_key);
    TableUsage after = table_usage(world->table);
    CHECK(after.bytes.now == before.bytes.now && after.owners.now == before.owners.now);
    CHECK(after.arguments.now == before.arguments.now && after.locks.now == before.locks.now);
}

static void act(World *world) {
    Workload *workload = &world->workload;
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
    CHECK(world->notices == world->reference.notices);
}

// Returns a hash of everything that the table put out.
static uint64_t run(uint64_t seed, uint64_t hash_key) {
    World *world = allocate_zeroed(sizeof *world);
    world->seed = seed;
    world->workload = workload_new(seed);
    world->queue.reference = &world->reference;
    world->bytes_max = seed % 5 == 0 ? SMALL_TABLE_BYTES : 64 * MIB;
    world->filling = records_new();
    world->backup = records_new();
    start(world, records_new(), hash_key);
    for (world->step = 1; world->step <= STEPS; world->step++) {
        act(world);
        while (waiters_next_deadline_us(world->waiters) <= world->step)
            waiters_settle(world->waiters, world->step, world->step);
        check_settled(world);
        replicate(world);
        check_overlapping(world, random_lock(&world->workload), 0);
        if (world->step % 32 == 0) {
            check_all_rows(world);
            check_tokens(world);
            check_backup(world);
        }
        if (world->step % 250 == 0)
            fail_over(world, hash_key + world->step);
    }
    uint64_t transcript = world->transcript;
    waiters_free(world->waiters);
    discard_table(world->table);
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
    const Enq__Result reached[] = {
        ENQ__RESULT__OK,           ENQ__RESULT__FOREIGN_LOCK,  ENQ__RESULT__OWN_LOCK,
        ENQ__RESULT__OWNER_IN_USE, ENQ__RESULT__QUEUED_AHEAD,  ENQ__RESULT__NO_OPTIMISTIC_LOCK,
        ENQ__RESULT__CANCELLED,    ENQ__RESULT__NOT_PERMITTED, ENQ__RESULT__TABLE_FULL};
    for (size_t i = 0; i < ARRAY_COUNT(reached); i++)
        cr_expect_gt(results_seen[reached[i]], 0, "result %d never came up", reached[i]);
    cr_expect(waiters_granted > 0 && late_deadlocks > 0);
}

Test(property, nothing_depends_on_the_hash_key) {
    for (uint64_t seed = 1; seed <= 4; seed++)
        cr_assert_eq(run(seed, 1), run(seed, 0xDEADBEEFCAFE), "seed %lu", seed);
}
