#include "tests/unit/table/workload.h"

#include "common/base/memory.h"

#define PICK(workload, ...)                                                                        \
    ((const unsigned[]){                                                                           \
        __VA_ARGS__})[random_below(workload, ARRAY_COUNT(((const unsigned[]){__VA_ARGS__})))]

unsigned random_below(Workload *workload, unsigned end) {
    workload->state = workload->state * 6364136223846793005U + 1442695040888963407U;
    return (workload->state >> 32) * end >> 32;
}

bool chance(Workload *workload, unsigned percent) {
    return random_below(workload, 100) < percent;
}

Workload workload_new(uint64_t seed) {
    Workload workload = {.state = seed * 0x9E3779B97F4A7C15U};
    workload.owners = PICK(&workload, 2, 4, 8, 20);
    workload.sessions = PICK(&workload, 1, 1, 3);
    workload.letters = PICK(&workload, 2, 3, 7, 24);
    workload.argument_chars = PICK(&workload, 1, 2, 3, 5, 10);
    workload.prefix_chars = PICK(&workload, 0, 0, 7, 23, 140);
    workload.wildcard_percent = PICK(&workload, 0, 10, 40);
    workload.shared_percent = PICK(&workload, 0, 40, 90);
    workload.wait_percent = PICK(&workload, 0, 30, 90);
    workload.stranger_percent = PICK(&workload, 0, 5);
    workload.release_percent = PICK(&workload, 1, 5, 15);
    workload.ttl_percent = PICK(&workload, 0, 0, 30, 95);
    return workload;
}

Bytes random_owner(Workload *workload) {
    char id = (char)('a' + random_below(workload, workload->owners));
    return arena_copy(&workload->memory, bytes_of(&id, 1));
}

static Bytes random_argument(Workload *workload) {
    static const char *const letters[] = {
        "A", " ", "\u00dc", "O", "@", "\U0001F512", "\u00dd", "0", "1", "2", "3", "4",
        "5", "6", "7",      "8", "9", ":",          ";",      "<", "=", ">", "?", "\uFFFD"};
    Buffer text = {0};
    unsigned count = workload->prefix_chars + random_below(workload, workload->argument_chars + 1);
    bool generic = chance(workload, 50);
    for (unsigned i = 0; i < count; i++) {
        const char *letter = letters[random_below(workload, workload->letters)];
        if (i < workload->prefix_chars && random_below(workload, workload->prefix_chars * 8))
            letter = "P";
        if (generic && chance(workload, workload->wildcard_percent))
            letter = "\uFFFF";
        buffer_append(&text, letter, strlen(letter));
    }
    Bytes argument = arena_copy(&workload->memory, buffer_bytes(&text));
    buffer_free(&text);
    return argument;
}

Enq__Lock *random_lock(Workload *workload) {
    Enq__Lock *lock = arena_allocate(&workload->memory, sizeof *lock);
    enq__lock__init(lock);
    lock->name = bytes_of_string(chance(workload, 90) ? "VBAK" : "T\u00c4B");
    lock->argument = random_argument(workload);
    lock->scope = random_below(workload, 4);
    if (chance(workload, workload->shared_percent))
        lock->mode = PICK(workload, ENQ__MODE__S, ENQ__MODE__O);
    else
        lock->mode = chance(workload, 40) ? ENQ__MODE__E : random_below(workload, ENQ__MODE__C + 1);
    return lock;
}

Caller random_caller(Workload *workload, Bytes owner, uint64_t now_s) {
    static const char *const labels[] = {"", "\012\003ann", "\012\003bob",
                                         "\012\003bob\022\003100"};
    Caller caller = {.session = 1 + owner.data[0] % workload->sessions, .now_s = now_s};
    caller.labels = bytes_of_string(labels[random_below(workload, ARRAY_COUNT(labels))]);
    if (chance(workload, workload->stranger_percent)) {
        caller.session = 1 + random_below(workload, 4);
        caller.identity = random_below(workload, 2);
        caller.is_operator = chance(workload, 30);
    }
    return caller;
}

static Enq__Lock **random_locks(Workload *workload, size_t count, bool unlocks,
                                const RowView *held) {
    Enq__Lock **locks = arena_allocate(&workload->memory, count * sizeof *locks);
    for (size_t i = 0; i < count; i++) {
        Enq__Lock *lock = locks[i] = random_lock(workload);
        if (unlocks)
            lock->mode %= ENQ__MODE__R;
        if (!held || chance(workload, 30))
            continue;
        lock->name = arena_copy(&workload->memory, held->name);
        lock->argument = arena_copy(&workload->memory, held->argument);
        if (unlocks || chance(workload, 40))
            lock->mode = held->mode;
        else if (held->mode == ENQ__MODE__O && chance(workload, 60))
            lock->mode = chance(workload, 80) ? ENQ__MODE__R : ENQ__MODE__C;
    }
    return locks;
}

static void give_time_to_live(Enq__LockRequest *request) {
    request->ttl_ms = 60000;
    request->detached = false;
    request->update_owner.len = 0;
    for (size_t i = 0; i < request->n_locks; i++)
        request->locks[i]->scope = 1;
    for (size_t i = 0; i < request->n_unlocks; i++)
        request->unlocks[i]->scope = 1;
}

Enq__LockRequest *random_request(Workload *workload, const RowView *held) {
    Enq__LockRequest *request = arena_allocate(&workload->memory, sizeof *request);
    enq__lock_request__init(request);
    request->owner = random_owner(workload);
    if (chance(workload, 30))
        request->update_owner = random_owner(workload);
    if (held && chance(workload, 70)) {
        request->owner =
            arena_copy(&workload->memory, held->owner.len ? held->owner : held->update_owner);
        request->update_owner = arena_copy(&workload->memory, held->update_owner);
    }
    request->detached = workload->sessions == 1 && workload->owners > 4;
    request->detached ^= chance(workload, workload->stranger_percent);
    request->n_locks = PICK(workload, 0, 0, 1, 1, 1, 1, 2, 4);
    request->n_unlocks = request->n_locks ? PICK(workload, 0, 0, 0, 0, 1) : PICK(workload, 1, 1, 3);
    request->locks = random_locks(workload, request->n_locks, false, held);
    request->unlocks = random_locks(workload, request->n_unlocks, true, held);
    request->wait_ms =
        chance(workload, workload->wait_percent) ? 1 + random_below(workload, 80) : 0;
    if (chance(workload, workload->ttl_percent))
        give_time_to_live(request);
    return request;
}
