#include "tests/bench/table_rig.h"

#include "common/base/instant.h"
#include "common/base/memory.h"
#include "tests/unit/table/copies.h"

#include <stdlib.h>
#include <time.h>

enum {
    LOCKS_PER_OWNER = 100
};

Word word_of(char letter, uint64_t number, size_t chars) {
    Word word = {.text = {letter}, .len = chars};
    for (size_t at = chars - 1; at > 0; at--, number /= 10)
        word.text[at] = (char)('0' + number % 10);
    return word;
}

Word with_wildcards(const Word *word, uint32_t positions) {
    Word generic = {0};
    for (size_t at = 0; at < word->len; at++) {
        Bytes character =
            positions >> at & 1 ? bytes_of_string("\uFFFF") : bytes_of(word->text + at, 1);
        memcpy(generic.text + generic.len, character.data, character.len);
        generic.len += character.len;
    }
    return generic;
}

uint64_t scattered(uint64_t number) {
    number *= 0x9E3779B97F4A7C15U;
    number = (number ^ number >> 31) * 0xD1342543DE82EF95U;
    return number ^ number >> 29;
}

double now_ms(void) {
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return (double)now.tv_sec * 1e3 + (double)now.tv_nsec / 1e6;
}

static void finished(void *context, Ticket ticket, const Verdict *verdict) {
    (void)ticket;
    REQUIRE(verdict->result == ENQ__RESULT__OK);
    ((Rig *)context)->waiters_granted++;
}

Rig *rig_new(size_t bytes_max) {
    Rig *rig = allocate_zeroed(sizeof *rig);
    Records *records = records_new();
    records_raise_token(records, 1800000000000000);
    rig->table = index_fully(records, 1);
    table_serve(rig->table, &(TableService){.bytes_max = bytes_max, .deltas = &rig->deltas});
    rig->waiters = waiters_new(rig->table, 2, finished, rig);
    return rig;
}

void rig_free(Rig *rig) {
    waiters_free(rig->waiters);
    discard_table(rig->table);
    buffer_free(&rig->deltas);
    free(rig);
}

typedef struct {
    Rig *rig;
    Caller caller;
    const Enq__LockRequest *request;
    Verdict *verdict;
    Waiter *waiter;
} Submission;

static bool try_request(void *context, Search *search) {
    Submission *what = context;
    what->caller.search = search;
    what->waiter = waiters_lock(what->rig->waiters, &what->caller, what->request, (Ticket){0},
                                NEVER, what->verdict);
    return !what->verdict->is_put_off;
}

static inline Waiter *submit(Rig *rig, const Word *owner, const Word *argument, Enq__Mode mode,
                             bool unlock, uint32_t wait_ms, Verdict *verdict) {
    static const char labels[] = "\012\005bench\052\012apphost-01\062\013enqctl:4711";
    static const Caller caller = {.session = 1, .labels = {sizeof labels - 1, (uint8_t *)labels}};
    static Enq__Lock lock = {.name = {5, (uint8_t *)"BENCH"}}, *locks = &lock;
    static Enq__LockRequest request = {.locks = &locks, .unlocks = &locks};
    lock.argument = bytes_of(argument->text, argument->len);
    lock.mode = mode;
    request.owner = bytes_of(owner->text, owner->len);
    request.n_locks = !unlock;
    request.n_unlocks = unlock;
    request.wait_ms = wait_ms;
    rig->deltas.len = 0;
    Submission what = {rig, caller, &request, .verdict = verdict};
    until_answered(rig->table, try_request, &what);
    waiters_settle_briefly(rig->waiters, 0, 0);
    return what.waiter;
}

void rig_lock(Rig *rig, const Word *owner, const Word *argument, Enq__Mode mode,
              Enq__Result result) {
    Verdict verdict;
    submit(rig, owner, argument, mode, false, 0, &verdict);
    REQUIRE(verdict.result == result);
}

void rig_unlock(Rig *rig, const Word *owner, const Word *argument, Enq__Mode mode) {
    Verdict verdict;
    submit(rig, owner, argument, mode, true, 0, &verdict);
    REQUIRE(verdict.result == ENQ__RESULT__OK && verdict.not_held_count == 0);
}

void rig_wait(Rig *rig, const Word *owner, const Word *argument) {
    Verdict verdict;
    REQUIRE(submit(rig, owner, argument, ENQ__MODE__E, false, 1, &verdict));
}

void rig_fill(Rig *rig, uint64_t rows, bool scatter) {
    for (uint64_t first = 0; first < rows; first += LOCKS_PER_OWNER) {
        Word owner = word_of('f', first, OWNER_CHARS);
        double start_ms = now_ms();
        for (uint64_t row = first; row < first + LOCKS_PER_OWNER; row++) {
            Word argument = word_of('K', scatter ? scattered(row) : row, ARGUMENT_CHARS);
            rig_lock(rig, &owner, &argument, ENQ__MODE__E, ENQ__RESULT__OK);
        }
        double took_ms = now_ms() - start_ms;
        rig->slowest_ms = MAX_OF(rig->slowest_ms, took_ms);
    }
}
