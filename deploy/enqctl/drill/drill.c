#include "deploy/enqctl/drill/drill.h"

#include "common/base/memory.h"
#include "common/base/text.h"
#include "deploy/enqctl/frame/process.h"
#include "deploy/enqctl/operating.h"

#include <stdarg.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    TICK_MS = 5,
    TERMINAL_PROGRESS_US = 200000,
    LOGGED_PROGRESS_US = 10000000,
    LINE_SIZE = 1024,
};

// With --json, standard output is for the verdict alone.
static FILE *progress_stream(const Drill *drill) {
    return drill->ctl->json ? stderr : stdout;
}

static bool is_on_terminal(const Drill *drill) {
    return isatty(fileno(progress_stream(drill)));
}

static void show(Drill *drill, const char *line, char ending) {
    Buffer text = {0};
    text_append_printable(&text, bytes_of_string(line));
    drill->progress_us = steady_us();
    fprintf(progress_stream(drill), "%s%6.1f s  %.*s%c", is_on_terminal(drill) ? "\033[K" : "",
            (double)(drill->progress_us - drill->start_us) / 1e6, BYTES_ARGS(buffer_bytes(&text)),
            ending);
    fflush(progress_stream(drill));
    buffer_free(&text);
}

void drill_say(Drill *drill, const char *format, ...) {
    char line[LINE_SIZE];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(line, sizeof line, format, arguments);
    va_end(arguments);
    show(drill, line, '\n');
}

static void show_progress(Drill *drill, LoadState state) {
    bool overwrites = is_on_terminal(drill);
    uint64_t now_us = steady_us();
    if (now_us - drill->progress_us < (overwrites ? TERMINAL_PROGRESS_US : LOGGED_PROGRESS_US))
        return;
    char line[LINE_SIZE];
    snprintf(line, sizeof line, "  %s acknowledged, %s lost so far, longest wait %s",
             count_text(state.findings.acknowledged).text, count_text(state.findings.lost).text,
             duration_text(span_us(state.longest_wait)).text);
    show(drill, line, overwrites ? '\r' : '\n');
}

void drill_give_up(Drill *drill, const char *problem) {
    if (!drill->problem)
        drill->problem = ctl_format(drill->ctl, "%s", problem);
}

bool drill_tick(Drill *drill) {
    sleep_ms(TICK_MS);
    if (drill->load) {
        LoadState state = load_state(drill->load);
        show_progress(drill, state);
        if (state.failure)
            drill_give_up(drill, state.failure);
    }
    return !drill->problem && !stop_signal();
}

static bool can_go_on(Drill *drill) {
    if (stop_signal())
        drill_give_up(drill, "the drill was interrupted");
    return !drill->problem;
}

void drill_pause(Drill *drill, uint64_t ms) {
    uint64_t end_us = steady_us() + ms * US_PER_MS;
    while (can_go_on(drill) && steady_us() < end_us)
        drill_tick(drill);
}

void drill_await_service(Drill *drill) {
    uint64_t start_us = steady_us();
    while (can_go_on(drill) && load_state(drill->load).served_since_us < start_us) {
        drill_tick(drill);
        if (steady_us() - start_us > drill->patience_ms * US_PER_MS)
            drill_give_up(drill, ctl_format(drill->ctl, "service did not return within %s",
                                            duration_text(drill->patience_ms * US_PER_MS).text));
    }
}

// False if no server serves within `timeout_ms`.
static bool find_era(Drill *drill, uint64_t timeout_ms, Era *era, uint64_t *sessions) {
    Survey survey;
    bool serves = survey_await_serving(drill->ctl, 0, (uint32_t)timeout_ms, &survey);
    if (serves) {
        *era = (Era){survey.serving->status->table_id, survey.serving->status->epoch};
        *sessions = survey.serving->status->sessions;
    } else {
        drill_give_up(drill, survey_problem(&survey));
    }
    survey_free(&survey);
    return serves;
}

void drill_begin(Drill *drill) {
    uint64_t sessions = 0;
    if (!can_go_on(drill) || !find_era(drill, drill->ctl->timeout_ms, &drill->before, &sessions))
        return;
    drill->is_strict |= sessions == 0;
    drill->settings.client = ctl_client_options(drill->ctl);
    drill->settings.client.labels.transaction = "enqctl drill";
    audit_before(drill);
    if (!can_go_on(drill))
        return;
    enq_result result = load_start(&drill->settings, &drill->load);
    if (result != ENQ_OK)
        drill_give_up(drill, last_message(result));
    drill_await_service(drill);
    if (can_go_on(drill))
        drill_say(drill, "The load is running: %u clients, beside %s locks that are held.",
                  drill->settings.workers, count_text(drill->own.count + drill->others.count).text);
    drill_pause(drill, drill->settle_ms);
}

bool drill_begin_fault(Drill *drill, const char *name) {
    if (!can_go_on(drill))
        return false;
    REQUIRE(drill->fault_count < DRILL_FAULTS_MAX);
    drill_say(drill, "%s", name);
    load_forget_wait(drill->load, steady_us());
    drill->faults[drill->fault_count++] = (Fault){.name = name, .start_us = steady_us()};
    return true;
}

static Fault *last_fault(Drill *drill) {
    return &drill->faults[drill->fault_count - 1];
}

void drill_notice_fault(Drill *drill) {
    drill_say(drill, "  a fault was noticed");
    *last_fault(drill) = (Fault){.name = "A fault caused by hand",
                                 .start_us = load_state(drill->load).longest_wait.start_us};
}

void drill_end_fault(Drill *drill) {
    drill_await_service(drill);
    drill_pause(drill, drill->settle_ms);
    LoadState state = load_state(drill->load);
    Fault *fault = last_fault(drill);
    fault->gap_us = span_us(state.longest_wait);
    if (state.findings.sessions_lost > 0)
        drill_say(drill, "  sessions were lost");
    else if (!drill->problem)
        drill_say(drill, "  serving; the gap was %s", duration_text(fault->gap_us).text);
}

void drill_switch_over(Drill *drill) {
    Change change = switch_over(drill->ctl);
    if (change.result != ENQ_OK)
        drill_give_up(drill, ctl_format(drill->ctl, "no switchover: %s", change.message));
}

// A drill that went wrong is still audited if that is quickly possible: a loss outranks a problem.
static bool come_to_rest(Drill *drill) {
    uint64_t timeout_ms = drill->problem ? MIN_OF(drill->patience_ms, 1000) : drill->patience_ms;
    uint64_t end_us = steady_us() + timeout_ms * US_PER_MS, sessions = 0;
    load_wind_down(drill->load);
    while (!load_state(drill->load).is_at_rest) {
        drill_tick(drill);
        if (steady_us() > end_us) {
            drill_give_up(drill, "the last requests were not answered");
            return false;
        }
    }
    return find_era(drill, timeout_ms, &drill->after, &sessions);
}

void drill_end(Drill *drill) {
    bool is_served = drill->load && come_to_rest(drill);
    if (drill->load) {
        LoadState state = load_state(drill->load);
        drill->findings = state.findings;
        drill->ended_unserved = !is_served;
        if (drill->problem && drill->fault_count > 0) // Its gap may have gone on since.
            last_fault(drill)->gap_us = span_us(state.longest_wait);
        if (state.failure)
            drill_give_up(drill, state.failure);
    }
    if (is_served) {
        drill_say(drill, "Checking the table against every answer.");
        audit_after(drill);
    }
    // Whatever cannot be released now goes when its session's lease ends.
    uint32_t timeout_ms = is_served || !drill->load ? drill->ctl->timeout_ms : 0;
    if (drill->load)
        load_stop(drill->load, timeout_ms);
    if (drill->keeper)
        enq_close(drill->keeper, timeout_ms);
    drill->end_us = steady_us();
}

void drill_free(Drill *drill) {
    if (drill->load)
        load_free(drill->load);
    free(drill->own.hashes);
    free(drill->others.hashes);
}
