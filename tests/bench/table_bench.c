// Times the lock table alone, deltas included. Arguments name the groups to run; none runs all.
#include "common/base/limits.h"
#include "common/base/memory.h"
#include "tests/bench/table_rig.h"
#include "tests/unit/table/copies.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>

enum {
    MILLION = 1000000,
    CROWD = 10000,
    DEPTH = 64,
    CONNECTIONS = 16,
    IN_FLIGHT = DEPTH * CONNECTIONS,
    ROUNDS = 301,
    FIRST_FRESH = 100 * MIB,
};

static void report(const char *what, double value, const char *unit) {
    printf("  %-64s %9.1f %s\n", what, value, unit);
}

static int by_value(const void *a, const void *b) {
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static double median(double *rounds) {
    qsort(rounds, ROUNDS, sizeof *rounds, by_value);
    return rounds[ROUNDS / 2];
}

typedef Word KeyMaker(uint64_t number);

static Word ascending_key(uint64_t number) {
    return word_of('K', number, ARGUMENT_CHARS);
}

// As `enqctl bench` makes them: each connection counts up under a prefix of its own.
static Word connection_key(uint64_t number) {
    uint64_t connection = number / DEPTH % CONNECTIONS;
    return ascending_key(connection * MILLION * MILLION + number / IN_FLIGHT * DEPTH +
                         number % DEPTH);
}

static Word scattered_key(uint64_t number) {
    return ascending_key(scattered(number));
}

static Word prefix_key(uint64_t number) {
    Word key = scattered_key(number);
    return with_wildcards(&key, 0x1F << (ARGUMENT_CHARS - 5));
}

static Word hot_key(uint64_t number) {
    (void)number;
    return word_of('H', 0, ARGUMENT_CHARS);
}

// Each round takes 1024 locks on fresh keys and gives them back. Reports the median round.
static void time_pairs(const char *what, Rig *rig, KeyMaker *make_key, Enq__Mode mode,
                       unsigned locks_per_owner) {
    static Word owners[IN_FLIGHT], keys[IN_FLIGHT];
    double round_ms[ROUNDS];
    for (uint64_t round = 0; round < ROUNDS; round++) {
        for (uint64_t i = 0; i < IN_FLIGHT; i++) {
            owners[i] = word_of('o', i / locks_per_owner, OWNER_CHARS);
            keys[i] = make_key(FIRST_FRESH + round * IN_FLIGHT + i);
        }
        double start_ms = now_ms();
        for (size_t i = 0; i < IN_FLIGHT; i++)
            rig_lock(rig, &owners[i], &keys[i], mode, ENQ__RESULT__OK);
        for (size_t i = 0; i < IN_FLIGHT; i++)
            rig_unlock(rig, &owners[i], &keys[i], mode);
        round_ms[round] = now_ms() - start_ms;
    }
    report(what, median(round_ms) * 1e6 / (2 * IN_FLIGHT), "ns");
}

static void time_plain_pairs(Rig *rig) {
    time_pairs("lock or unlock, ascending keys", rig, connection_key, ENQ__MODE__E, DEPTH);
    time_pairs("lock or unlock, random keys", rig, scattered_key, ENQ__MODE__E, DEPTH);
}

static void time_large_requests(Rig *rig) {
    static Word keys[LOCKS_PER_REQUEST_MAX];
    static Enq__Lock locks[LOCKS_PER_REQUEST_MAX], *list[LOCKS_PER_REQUEST_MAX];
    for (size_t i = 0; i < LOCKS_PER_REQUEST_MAX; i++) {
        keys[i] = scattered_key(i);
        locks[i] = (Enq__Lock){.name = bytes_of_string("BENCH"),
                               .argument = bytes_of(keys[i].text, keys[i].len)};
        list[i] = &locks[i];
    }
    Enq__LockRequest request = {.owner = bytes_of_string("o"), .locks = list, .unlocks = list};
    double request_ms[ROUNDS];
    for (int i = 0; i < ROUNDS; i++) {
        double start_ms = now_ms();
        request.n_locks = i % 2 ? 0 : LOCKS_PER_REQUEST_MAX;
        request.n_unlocks = LOCKS_PER_REQUEST_MAX - request.n_locks;
        rig->deltas.len = 0;
        REQUIRE(lock_now(rig->table, &(Caller){0}, &request).result == ENQ__RESULT__OK);
        request_ms[i] = now_ms() - start_ms;
    }
    report("a request of 1000 locks or unlocks", median(request_ms) * 1e3, "us");
}

static void bench_empty(Rig *rig) {
    time_plain_pairs(rig);
    time_pairs("lock or unlock, an owner for each lock", rig, connection_key, ENQ__MODE__E, 1);
    time_large_requests(rig);
}

static double peak_resident_bytes(void) {
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    return (double)usage.ru_maxrss * KIB;
}

static void time_release(Rig *rig, const char *what, KeyMaker *make_key) {
    Word owner = word_of('r', 0, OWNER_CHARS);
    for (uint64_t i = 0; i < MILLION / 10; i++) {
        Word key = make_key(FIRST_FRESH + i);
        rig_lock(rig, &owner, &key, ENQ__MODE__E, ENQ__RESULT__OK);
    }
    Enq__Release release = {.update_owner = bytes_of(owner.text, owner.len)};
    double start_ms = now_ms();
    REQUIRE(table_release(rig->table, &(Caller){.session = 1}, &release).count == MILLION / 10);
    finish_work(rig->table);
    report(what, now_ms() - start_ms, "ms");
}

static void time_searches(Rig *rig) {
    Word owner = word_of('o', 0, OWNER_CHARS), key = ascending_key(0);
    key.text[ARGUMENT_CHARS - 1] = 'X';
    Word none = with_wildcards(&key, UINT32_MAX >> (33 - ARGUMENT_CHARS));
    Word all = with_wildcards(&key, UINT32_MAX);
    double start_ms = now_ms();
    rig_lock(rig, &owner, &none, ENQ__MODE__V, ENQ__RESULT__OK);
    report("leading wildcards that overlap no row", now_ms() - start_ms, "ms");
    start_ms = now_ms();
    rig_lock(rig, &owner, &all, ENQ__MODE__V, ENQ__RESULT__FOREIGN_LOCK);
    report("leading wildcards that overlap every row", now_ms() - start_ms, "ms");
}

static void time_top(Rig *rig) {
    Arena arena = {0};
    Enq__Overflow top = ENQ__OVERFLOW__INIT;
    double start_ms = now_ms();
    top_now(rig->table, 10, &top, &arena);
    report("top", now_ms() - start_ms, "ms");
    arena_free(&arena);
}

static void time_copy(Rig *rig) {
    double start_ms = now_ms();
    Records *copy = copy_by_snapshot(table_records(rig->table));
    report("snapshot and apply", now_ms() - start_ms, "ms");
    start_ms = now_ms();
    Table *indexed = index_fully(copy, 3);
    REQUIRE(indexed);
    report("indexing", now_ms() - start_ms, "ms");
    REQUIRE(records_checksum(copy) == records_checksum(table_records(rig->table)));
    discard_table(indexed);
}

static void bench_million(Rig *rig) {
    rig_fill(rig, MILLION, true);
    report("the process's peak memory, for each lock", peak_resident_bytes() / MILLION, "bytes");
    report("the slowest 100 locks while it grew", rig->slowest_ms, "ms");
    time_plain_pairs(rig);
    time_pairs("lock or unlock, generic with a random prefix", rig, prefix_key, ENQ__MODE__E,
               DEPTH);
    time_searches(rig);
    time_top(rig);
    time_copy(rig);
    time_release(rig, "release of 100,000 ascending keys", ascending_key);
    time_release(rig, "release of 100,000 random keys", scattered_key);
}

static void bench_ten_million(Rig *rig) {
    rig_fill(rig, 10 * MILLION, true);
    report("the slowest 100 locks while it grew", rig->slowest_ms, "ms");
    time_plain_pairs(rig);
}

static void bench_takeover(Rig *rig) {
    rig_fill(rig, MILLION / 10, true);
    time_copy(rig);
}

static void time_among_generic(Rig *rig, uint32_t (*wildcards)(uint64_t index)) {
    Word owner = word_of('g', 0, OWNER_CHARS);
    for (uint64_t i = 0; i < CROWD; i++) {
        Word key = scattered_key(i), generic = with_wildcards(&key, wildcards(i));
        rig_lock(rig, &owner, &generic, ENQ__MODE__E, ENQ__RESULT__OK);
    }
    time_plain_pairs(rig);
}

// Any of the first, the third and the fifth of five key fields are left out.
static uint32_t fields_left_out(uint64_t index) {
    uint64_t shape = 1 + index % 7;
    return (shape & 1 ? 0x1F : 0) | (shape & 2 ? 0x7 << 12 : 0) | (shape & 4 ? 0x7 << 22 : 0);
}

// A quarter of the characters, at random.
static uint32_t anywhere(uint64_t index) {
    uint64_t bits = scattered(index + MILLION);
    return bits & bits >> 32;
}

static void bench_few_shapes(Rig *rig) {
    time_among_generic(rig, fields_left_out);
}

static void bench_many_shapes(Rig *rig) {
    time_among_generic(rig, anywhere);
}

static void bench_shared(Rig *rig) {
    for (uint64_t i = 0; i < CROWD; i++) {
        Word owner = word_of('s', i, OWNER_CHARS), key = hot_key(0);
        rig_lock(rig, &owner, &key, ENQ__MODE__S, ENQ__RESULT__OK);
    }
    time_pairs("lock or unlock, an owner for each lock", rig, hot_key, ENQ__MODE__S, 1);
}

static void bench_waiters(Rig *rig) {
    static Word owners[CROWD + 1];
    for (uint64_t i = 0; i <= CROWD; i++)
        owners[i] = word_of('w', i, OWNER_CHARS);
    Word key = hot_key(0);
    rig_lock(rig, &owners[0], &key, ENQ__MODE__E, ENQ__RESULT__OK);
    double start_ms = now_ms();
    for (size_t i = 1; i <= CROWD; i++)
        rig_wait(rig, &owners[i], &key);
    report("joining the queue", (now_ms() - start_ms) * 1e6 / CROWD, "ns");
    time_pairs("lock or unlock of other keys", rig, connection_key, ENQ__MODE__E, DEPTH);
    start_ms = now_ms();
    for (size_t i = 0; i < CROWD; i++)
        rig_unlock(rig, &owners[i], &key, ENQ__MODE__E);
    report("an unlock and the next waiter's grant", (now_ms() - start_ms) * 1e6 / CROWD, "ns");
    REQUIRE(rig->waiters_granted == CROWD);
}

static void bench_full(Rig *rig) {
    rig_fill(rig, MILLION / 10, true);
    table_serve(rig->table, &(TableService){.bytes_max = MIB, .deltas = &rig->deltas});
    Word owner = word_of('o', 0, OWNER_CHARS), key = ascending_key(FIRST_FRESH);
    double start_ms = now_ms();
    for (size_t i = 0; i < MILLION; i++)
        rig_lock(rig, &owner, &key, ENQ__MODE__E, ENQ__RESULT__TABLE_FULL);
    report("a refusal", now_ms() - start_ms, "ns");
}

// The peak memory of `million` is its own only because the groups before it are small.
static const struct {
    const char *name, *title;
    void (*run)(Rig *rig);
} groups[] = {
    {"empty", "An empty table", bench_empty},
    {"million", "1 million rows with random keys", bench_million},
    {"few-shapes", "10,000 generic rows of 7 shapes", bench_few_shapes},
    {"many-shapes", "10,000 generic rows, each of a random shape", bench_many_shapes},
    {"shared", "10,000 shared holders of the same key", bench_shared},
    {"waiters", "10,000 waiters for one lock", bench_waiters},
    {"full", "A full table", bench_full},
    {"takeover", "100,000 rows with random keys", bench_takeover},
    {"ten-million", "10 million rows with random keys", bench_ten_million},
};

static bool run_groups(const char *name) {
    bool found = false;
    for (size_t i = 0; i < ARRAY_COUNT(groups); i++) {
        if (name && strcmp(name, groups[i].name) != 0)
            continue;
        found = true;
        printf("%s (%s)\n", groups[i].title, groups[i].name);
        Rig *rig = rig_new(SIZE_MAX);
        groups[i].run(rig);
        rig_free(rig);
    }
    return found;
}

int main(int argc, char **argv) {
    for (int i = 1; i < MAX_OF(argc, 2); i++) {
        if (!run_groups(argv[i])) {
            fprintf(stderr, "there is no group '%s'; a run without arguments names them all\n",
                    argv[i]);
            return 2;
        }
    }
    return 0;
}
