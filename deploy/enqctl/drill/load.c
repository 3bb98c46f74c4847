#include "deploy/enqctl/drill/load.h"

#include "common/base/limits.h"
#include "common/base/memory.h"
#include "deploy/enqctl/frame/client_loop.h"
#include "deploy/enqctl/frame/process.h"

#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    BURST_US = 10000, // Of unused rate that may be made up for.
    FAILURE_SIZE = 256,
};

typedef struct {
    Member member;
    Load *load;
    Worker worker;
    uint64_t sent_us;   // Of the request in flight, or 0.
    uint64_t served_us; // When the last answered request was sent.
    bool has_given_up;
} Runner;

struct Load {
    LoadSettings settings;
    ClientLoop loop;
    pthread_t thread;
    bool has_thread;
    pthread_mutex_t mutex; // For all that follows.
    Runner *runners;
    size_t first_in_turn;
    Referee referee;
    Timeline timeline;
    uint64_t next_send_us;
    Span longest_wait;
    bool winds_down, stops;
    char failure[FAILURE_SIZE];
};

static void give_up(Runner *runner, const enq_reply *reply) {
    Load *load = runner->load;
    runner->has_given_up = true;
    if (reply->result == ENQ_SESSION_LOST)
        load->referee.findings.sessions_lost++;
    else if (!load->failure[0])
        snprintf(load->failure, sizeof load->failure, "a request failed: %s", reply->message);
}

static bool take_turn(Load *load, uint64_t now_us) {
    if (!load->settings.rate)
        return true;
    if (now_us < load->next_send_us)
        return false;
    load->next_send_us =
        MAX_OF(load->next_send_us, now_us - BURST_US) + 1000000 / load->settings.rate;
    return true;
}

static bool send_if_due(Runner *runner, uint64_t now_us) {
    Load *load = runner->load;
    if (runner->sent_us || runner->has_given_up || load->winds_down || !take_turn(load, now_us))
        return false;
    Move move = worker_move(&runner->worker);
    enq_entry entry = {.name = DRILL_LOCK_NAME, .argument = move.argument};
    enq_request request = {.size = sizeof request,
                           .owner = runner->worker.owner,
                           .locks = &entry,
                           .lock_count = move.locks,
                           .unlocks = &entry,
                           .unlock_count = !move.locks};
    if (enq_start_lock(runner->member.client, &request, 1, NULL) == ENQ_OK)
        runner->sent_us = now_us;
    else
        give_up(runner, enq_last_reply());
    return true;
}

static void take_reply(Member *member, const enq_reply *reply) {
    Runner *runner = (Runner *)member;
    Load *load = runner->load;
    if (reply->kind != ENQ_ANSWER)
        return;
    pthread_mutex_lock(&load->mutex);
    Span wait = {runner->sent_us, steady_us()};
    if (runner->served_us) // The first answer has waited for the connection, which is no gap.
        timeline_add(&load->timeline, wait);
    load->longest_wait = longer_span(load->longest_wait, wait);
    runner->served_us = runner->sent_us;
    runner->sent_us = 0;
    if (!worker_judge(&runner->worker, reply))
        give_up(runner, reply);
    if (!load->settings.rate)
        send_if_due(runner, wait.end_us);
    pthread_mutex_unlock(&load->mutex);
}

// In rotation, so that a low rate starves no worker.
static void start_idle_runners(Load *load) {
    size_t count = load->settings.workers, first = load->first_in_turn;
    for (size_t i = 0; i < count; i++) {
        Runner *runner = &load->runners[(first + i) % count];
        if (runner->sent_us || !send_if_due(runner, steady_us()))
            continue;
        enq_flush(runner->member.client);
        load->first_in_turn = (first + i + 1) % count;
    }
}

static void *run_thread(void *context) {
    Load *load = context;
    for (bool stops = false; !stops;) {
        client_loop_turn(&load->loop);
        pthread_mutex_lock(&load->mutex);
        start_idle_runners(load);
        stops = load->stops;
        pthread_mutex_unlock(&load->mutex);
    }
    return NULL;
}

enq_result load_start(const LoadSettings *settings, Load **started) {
    Load *load = *started = allocate_zeroed(sizeof *load);
    load->settings = *settings;
    // The drill decides when to give up: a request that timed out could not be accounted for.
    load->settings.client.timeout_ms = WAIT_MS_MAX;
    load->runners = allocate_zeroed(settings->workers * sizeof *load->runners);
    pthread_mutex_init(&load->mutex, NULL);
    referee_start(&load->referee, settings->run);
    timeline_start(&load->timeline);
    client_loop_open(&load->loop);
    for (uint32_t i = 0; i < settings->workers; i++) {
        Runner *runner = &load->runners[i];
        *runner = (Runner){.member.on_reply = take_reply, .load = load};
        worker_start(&runner->worker, &load->referee, i);
        enq_result result =
            client_loop_add(&load->loop, &runner->member, load->settings.client, (RawOptions){0});
        if (result != ENQ_OK)
            return result;
    }
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    REQUIRE(pthread_create(&load->thread, NULL, run_thread, load) == 0);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    load->has_thread = true;
    return ENQ_OK;
}

LoadState load_state(Load *load) {
    pthread_mutex_lock(&load->mutex);
    LoadState state = {
        .findings = load->referee.findings,
        .served_since_us = NEVER,
        .longest_wait = load->longest_wait,
        .is_at_rest = load->winds_down,
        .failure = load->failure[0] ? load->failure : NULL,
    };
    uint64_t now_us = steady_us();
    for (const Runner *runner = load->runners; runner < load->runners + load->settings.workers;
         runner++) {
        if (!runner->has_given_up)
            state.served_since_us = MIN_OF(state.served_since_us, runner->served_us);
        if (runner->sent_us) {
            state.longest_wait = longer_span(state.longest_wait, (Span){runner->sent_us, now_us});
            state.is_at_rest = false;
        }
    }
    pthread_mutex_unlock(&load->mutex);
    return state;
}

void load_forget_wait(Load *load, uint64_t before_us) {
    pthread_mutex_lock(&load->mutex);
    if (load->longest_wait.end_us <= before_us)
        load->longest_wait = (Span){before_us, before_us};
    pthread_mutex_unlock(&load->mutex);
}

void load_wind_down(Load *load) {
    pthread_mutex_lock(&load->mutex);
    load->winds_down = true;
    pthread_mutex_unlock(&load->mutex);
}

Holding *load_holdings(Load *load) {
    Holding *holdings =
        allocate_zeroed(sizeof *holdings * load->settings.workers * WORKER_HOLDINGS);
    pthread_mutex_lock(&load->mutex);
    for (size_t i = 0; i < load->settings.workers; i++)
        worker_holdings(&load->runners[i].worker, holdings + i * WORKER_HOLDINGS);
    pthread_mutex_unlock(&load->mutex);
    return holdings;
}

void load_stop(Load *load, uint32_t timeout_ms) {
    pthread_mutex_lock(&load->mutex);
    load->winds_down = load->stops = true;
    pthread_mutex_unlock(&load->mutex);
    if (load->has_thread)
        pthread_join(load->thread, NULL);
    client_loop_close(&load->loop, timeout_ms);
    // A request that was never answered has waited until now.
    uint64_t now_us = steady_us();
    for (size_t i = 0; i < load->settings.workers; i++)
        if (load->runners[i].sent_us)
            timeline_add_unanswered(&load->timeline, (Span){load->runners[i].sent_us, now_us});
}

const Timeline *load_timeline(const Load *load) {
    return &load->timeline;
}

void load_free(Load *load) {
    pthread_mutex_destroy(&load->mutex);
    free(load->runners);
    free(load);
}
