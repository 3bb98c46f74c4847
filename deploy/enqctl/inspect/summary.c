#include "deploy/enqctl/inspect/summary.h"

#include "common/base/clock.h"
#include "common/base/memory.h"
#include "deploy/enqctl/frame/process.h"
#include "deploy/enqctl/inspect/show.h"

enum {
    ANSWER_MS_DEFAULT = 3000
};

// A server answers for its status and statistics alone, but holds a listing, like the answer to a
// lock request, until the second copy has acknowledged a later batch.
static enq_result pass_through_second_copy(enq_client *client, uint32_t patience_ms) {
    Enq__ListRequest request = ENQ__LIST_REQUEST__INIT;
    request.cursor = UINT64_MAX; // Past the end, so it costs nothing.
    enq_call call = 0;
    enq_result result = inspect_start(client, INSPECT(LIST, list, &request), &call);
    if (result != ENQ_OK)
        return result;
    uint64_t until_us = steady_us() + patience_ms * US_PER_MS;
    do // A signal ends a wait early.
        result = enq_wait(client, call, (int)patience_ms);
    while (result == ENQ_PENDING && steady_us() + US_PER_MS < until_us);
    return result;
}

// Returns why the server that says that it serves has not proved it, or NULL.
static const char *ask_best(const Ctl *ctl, uint32_t interval_s, Summary *summary) {
    Survey *survey = &summary->survey;
    if (!survey->best)
        return NULL;
    enq_options options = ctl_client_options(ctl);
    options.timeout_ms = option_given(ctl, "--timeout") ? ctl->timeout_ms : ANSWER_MS_DEFAULT;
    Enq__StatsRequest request = ENQ__STATS_REQUEST__INIT;
    request.interval_s = interval_s;
    enq_result result = host_observe(survey->best, options, (RawOptions){0}, &summary->client);
    if (result == ENQ_OK)
        result = inspect_call(summary->client, INSPECT(STATS, stats, &request));
    if (result == ENQ_OK)
        summary->stats = message_copy(&inspect_reply()->stats->base, &survey->arena);
    if (!survey->serving)
        return NULL;
    if (result == ENQ_OK)
        result =
            pass_through_second_copy(summary->client, MIN_OF(options.timeout_ms, STALL_MS_MAX));
    if (result != ENQ_OK)
        return result == ENQ_PENDING ? "replies are held: the second copy does not acknowledge"
                                     : arena_format(&survey->arena, "%s", last_message(result));
    summary->table = summary->stats->table;
    return summary->table ? NULL : "the server has just stopped serving";
}

static void overrule_failover(Enq__Status *status, const char *why) {
    status->failover_safe = false;
    status->failover_verdict = (char *)why;
}

static void overrule_service(Survey *survey, const char *why) {
    Enq__Status *status = survey->serving->status;
    survey->serving = NULL;
    status->serving = false;
    status->stalled = true;
    status->reason = (char *)why;
    overrule_failover(status, why);
}

// Any standby may be the one that takes over, and the replica cannot tell if clients reach it.
static void check_standbys(Survey *survey) {
    Enq__Status *status = survey->serving->status;
    for (size_t i = 0; i < status->n_standby_list && status->failover_safe; i++) {
        const HostStatus *host = survey_host_of(survey, status->standby_list[i]);
        int64_t expiry_s = status->standby_list[i]->expiry_s;
        if (!host && expiry_s != 0 && expiry_s <= wall_s())
            overrule_failover(
                status,
                arena_format(&survey->arena,
                             "the standby at %s could take over, but its certificates have expired",
                             status->standby_list[i]->address));
        else if (host && !host->status)
            overrule_failover(
                status,
                arena_format(&survey->arena,
                             "the standby at %s could take over, but does not answer clients: %s",
                             host->name, host->problem));
    }
}

static const char *take_once(const Ctl *ctl, uint32_t interval_s, Summary *summary) {
    *summary = (Summary){0};
    survey_take(ctl, SURVEY_BRIEFLY, &summary->survey);
    return ask_best(ctl, interval_s, summary);
}

void summary_take(const Ctl *ctl, uint32_t interval_s, Summary *summary) {
    uint64_t start_us = steady_us();
    const char *problem = take_once(ctl, interval_s, summary);
    // A quick refusal means that the roles have just changed.
    if (problem && steady_us() - start_us < STALL_MS_MAX * US_PER_MS) {
        summary_free(summary);
        problem = take_once(ctl, interval_s, summary);
    }
    if (problem)
        overrule_service(&summary->survey, problem);
    else if (summary->survey.serving)
        check_standbys(&summary->survey);
}

void summary_free(Summary *summary) {
    if (summary->client)
        enq_close(summary->client, 0);
    survey_free(&summary->survey);
}

const char *summary_problem(Summary *summary) {
    return survey_problem(&summary->survey);
}

ExitCode exit_code_of_summary(const Summary *summary) {
    return summary->table ? EXIT_DONE : summary->stats ? EXIT_REFUSED : EXIT_UNREACHABLE;
}

uint32_t parse_interval_s(Ctl *ctl) {
    return (option_duration_ms(ctl, "--interval", 0, STATS_INTERVAL_S_MAX * 1000) + 999) / 1000;
}

const Enq__ReplicatorStatus *survey_replica(const Survey *survey) {
    const Enq__Status *status = survey->best ? survey->best->status : NULL;
    for (size_t i = 0; status && i < status->n_replicators; i++)
        if (status->replicators[i]->replica)
            return status->replicators[i];
    return NULL;
}

double table_fill(const Enq__TableStats *table) {
    return ratio(table->bytes->now, table->bytes->max);
}

double reject_rate(const Enq__Activity *activity) {
    return ratio(activity->enqueue_rejects, activity->enqueue_requests);
}
