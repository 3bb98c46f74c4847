// enqctl trace
#include "common/base/memory.h"
#include "deploy/enqctl/frame/process.h"
#include "deploy/enqctl/inspect/query.h"
#include "deploy/enqctl/inspect/show.h"

enum {
    POLL_MS = 100,
    // A server that serves sends a batch at least every second.
    SILENCE_MS_MAX = 2000,
};

typedef struct {
    Ctl *ctl;
    Enq__TraceRequest request;
    uint64_t events_left;
    uint64_t end_us;
} Trace;

static const char *kind_name(const Enq__TraceEvent *event) {
    static const char *const names[] = {"lock", "unlock", "release", "hand-over"};
    return (unsigned)event->kind < ARRAY_COUNT(names) ? names[event->kind] : "?";
}

static const char *outcome_name(const Enq__TraceEvent *event) {
    if (event->queued)
        return "queued";
    return event->token ? "granted" : enq_result_name((enq_result)event->result);
}

static void print_event(const Enq__TraceEvent *event) {
    char lock[3 * PATTERN_BYTES_MAX] = "", holder[3 * PATTERN_BYTES_MAX] = "", more[32] = "";
    if (event->lock_count > 1)
        snprintf(more, sizeof more, " (and %u more)", event->lock_count - 1);
    if (event->lock)
        snprintf(lock, sizeof lock, "%c %.*s %.*s%s ", mode_letter(event->lock->mode),
                 BYTES_ARGS(event->lock->name), BYTES_ARGS(event->lock->argument), more);
    const Enq__Row *row = event->holder;
    if (row)
        snprintf(holder, sizeof holder, "; %.*s (user %.*s) holds %c %.*s",
                 BYTES_ARGS(first_owner(row->owner, row->update_owner)),
                 BYTES_ARGS(labels_or_none(row->labels)->user), mode_letter(row->mode),
                 BYTES_ARGS(row->argument));
    print_line("%s.%03u %8s  %-9s %sby %.*s (user %.*s): %s%s",
               time_text(event->at_us / 1000000, "%T").text, (unsigned)(event->at_us / 1000 % 1000),
               event->queued ? "" : duration_text(event->took_us).text, kind_name(event), lock,
               BYTES_ARGS(first_owner(event->owner, event->update_owner)),
               BYTES_ARGS(labels_or_none(event->labels)->user), outcome_name(event), holder);
}

static void print_event_json(const Enq__TraceEvent *event) {
    json_t *object = json_of_message(&event->base);
    json_object_set_new(object, "result", json_string(outcome_name(event)));
    json_object_del(object, "queued");
    print_json(object);
}

static void print_batch(Trace *trace, const Enq__TraceBatch *batch) {
    for (size_t i = 0; i < batch->n_events && trace->events_left > 0; i++, trace->events_left--)
        (trace->ctl->json ? print_event_json : print_event)(batch->events[i]);
    if (batch->dropped && trace->ctl->json)
        print_json(json_pack("{sI}", "dropped", (json_int_t)batch->dropped));
    else if (batch->dropped)
        print_line("(%s dropped; narrow the filter to see all)", count_text(batch->dropped).text);
    fflush(stdout);
}

static bool goes_on(const Trace *trace) {
    return trace->events_left > 0 && !stop_signal() && !ferror(stdout) &&
           steady_us() < trace->end_us;
}

// Returns when the trace is over, or this server's stream has ended.
static void print_stream(Trace *trace, enq_client *client) {
    uint64_t heard_us = steady_us();
    while (goes_on(trace) && steady_us() < heard_us + SILENCE_MS_MAX * US_PER_MS) {
        const Enq__InspectReply *body =
            enq_next(client, POLL_MS) ? raw_last_reply()->detail->inspect : NULL;
        if (body && body->trace) {
            print_batch(trace, body->trace);
            heard_us = steady_us();
        }
    }
}

static enq_result trace_on(Trace *trace, const HostStatus *host) {
    enq_options options = ctl_client_options(trace->ctl);
    enq_client *client = NULL;
    ctl_check(trace->ctl, host_observe(host, options, (RawOptions){.unasked = true}, &client));
    enq_result result = inspect_call(client, INSPECT(TRACE, trace, &trace->request));
    if (exit_code_of(result) != EXIT_UNREACHABLE) {
        ctl_check(trace->ctl, result);
        ctl_note(trace->ctl, "tracing %s", host->address);
        print_stream(trace, client);
    }
    enq_close(client, 0);
    return result;
}

static int run_trace(Ctl *ctl) {
    Trace trace = {ctl, ENQ__TRACE_REQUEST__INIT,
                   option_number(ctl, "--count", UINT64_MAX, 1, UINT32_MAX), NEVER};
    trace.request.filter = parse_filter(ctl);
    trace.request.refusals_only = option_given(ctl, "--rejects");
    if (option_given(ctl, "--seconds"))
        trace.end_us =
            steady_us() + option_duration_ms(ctl, "--seconds", 0, WAIT_MS_MAX) * US_PER_MS;
    catch_stop_signals();
    while (goes_on(&trace)) {
        Survey survey;
        if (!survey_await_serving(ctl, 0, ctl->timeout_ms, &survey) && !stop_signal())
            ctl_fail(ctl, EXIT_UNREACHABLE, survey.best ? "not_serving" : "unreachable", "%s",
                     survey_problem(&survey));
        if (survey.serving && trace_on(&trace, survey.serving) == ENQ_OK && goes_on(&trace))
            ctl_note(ctl, "the stream broke off; requests are missing here");
        survey_free(&survey);
    }
    return EXIT_DONE;
}

const Command trace_command = {
    .name = "trace",
    .operands = "[NAME [ARG]]",
    .summary = "Follow requests as they happen",
    .description =
        "Prints each request that matches every filter, with the time until its reply left and the "
        "holder that it collided with. With --json, one document a line. It follows a failover."
        "\nThe server sends at most 10,000 lines a second. It drops the rest, and those that this "
        "command is too slow to take, and says how many.",
    .options =
        (const Option[]){
            PATTERN_OPTIONS,
            {"--rejects", NULL, "Only requests that are refused or have to wait"},
            {"--count", "N", "End after N requests"},
            {"--seconds", "SECONDS", "End after this long"},
            {0},
        },
    .examples =
        (const Example[]){
            {"Who collides with whom on one table", "enqctl trace VBAK --rejects"},
            {"What one user's job does", "enqctl trace --user BATCH01 --seconds 10"},
            {0},
        },
    .operands_max = 2,
    .run = run_trace,
};
