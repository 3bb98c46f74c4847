#include "tests/sim/world/arbiter.h"

#include "common/base/arena.h"
#include "common/base/memory.h"
#include "tests/sim/world/chance.h"
#include "tests/sim/world/network.h"

#include <inttypes.h>

enum {
    CALL_TIMEOUT_US = 300 * MS,
    DELAY_US_MAX = 2000 * MS,
};

typedef struct {
    ArbiterClient *client;
    unsigned life; // Of the process that called.
    bool is_swap, is_trial, finished;
    Record expected, wanted, answer;
    const char *problem;
} Call;

Authority authority;
static Arena calls;

void authority_begin(void) {
    authority = (Authority){0};
}

void authority_end(void) {
    arena_free(&calls);
}

static bool strikes(unsigned one_in_so_many) {
    return one_in_so_many > 0 && one_in(one_in_so_many);
}

static void hand_to_core(void *subject) {
    Call *call = subject;
    call->client->waiting = false;
    call->client->claim_is_open &= call->problem != NULL;
    call->client->answered(call->client->process, call->answer, call->problem);
}

static void finish(Call *call, const char *problem) {
    Process *process = call->client->process;
    if (call->finished || process->life != call->life || !process_is_alive(process))
        return;
    call->finished = true;
    call->problem = problem;
    if (problem)
        call->answer = (Record){0};
    process_post(process, hand_to_core, call);
}

static void time_out(void *subject) {
    finish(subject, "the arbiter does not answer");
}

static void answer_arrives(void *subject) {
    Call *call = subject;
    if (network_reaches(ARBITER_MACHINE, call->client->process->machine))
        finish(call, NULL);
}

static void take_effect(void *subject) {
    Call *call = subject;
    if (authority.refuses_writes && (call->is_swap || call->is_trial)) {
        finish(call, "the arbiter is full");
        return;
    }
    if (call->is_swap) {
        bool matches = record_equal(authority.record, call->expected);
        if (matches)
            authority.record = call->wanted;
        TRACE("arbiter", "%s the swap by %s to epoch %" PRIu64 " with replica %04" PRIx64,
              matches ? "makes" : "refuses", call->client->process->name, call->wanted.epoch,
              call->wanted.replica >> 48);
    }
    if (call->finished || strikes(authority.lost_one_in))
        return;
    call->answer = authority.record;
    after(network_latency_us(), answer_arrives, call);
}

static void place(ArbiterClient *client, Call details) {
    REQUIRE(!client->waiting);
    client->waiting = true;
    if (client->process->state == PROCESS_DYING)
        return;
    Call *call = arena_allocate(&calls, sizeof *call);
    *call = details;
    call->client = client;
    call->life = client->process->life;
    after(CALL_TIMEOUT_US, time_out, call);
    if (network_reaches(client->process->machine, ARBITER_MACHINE))
        after(strikes(authority.delayed_one_in) ? any_between(CALL_TIMEOUT_US, DELAY_US_MAX)
                                                : network_latency_us(),
              take_effect, call);
}

static void read_record(Arbiter *arbiter) {
    place((ArbiterClient *)arbiter, (Call){0});
}

static void try_write(Arbiter *arbiter) {
    place((ArbiterClient *)arbiter, (Call){.is_trial = true});
}

static void swap_record(Arbiter *arbiter, Record expected, Record wanted, const char *host) {
    (void)host;
    ArbiterClient *client = (ArbiterClient *)arbiter;
    client->claim_is_open = expected.replica == wanted.replica;
    place(client, (Call){.is_swap = true, .expected = expected, .wanted = wanted});
    process_step(client->process, STEP_DECISION);
}

void arbiter_client_reset(ArbiterClient *client, Process *process,
                          void (*answered)(Process *, Record, const char *)) {
    *client = (ArbiterClient){
        .arbiter = {.read = read_record,
                    .try_write = try_write,
                    .swap = swap_record,
                    .poll_ms = 1000},
        .process = process,
        .answered = answered,
    };
}
