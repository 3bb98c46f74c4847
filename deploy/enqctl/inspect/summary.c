#include "deploy/enqctl/inspect/summary.h"

#include "deploy/enqctl/inspect/show.h"

enum {
    ANSWER_MS_DEFAULT = 3000
};

void summary_take(const Ctl *ctl, uint32_t interval_s, Summary *summary) {
    *summary = (Summary){0};
    survey_take(ctl, SURVEY_BRIEFLY, &summary->survey);
    if (!summary->survey.best)
        return;
    enq_options options = ctl_client_options(ctl);
    options.timeout_ms = option_given(ctl, "--timeout") ? ctl->timeout_ms : ANSWER_MS_DEFAULT;
    Enq__StatsRequest request = ENQ__STATS_REQUEST__INIT;
    request.interval_s = interval_s;
    if (host_observe(summary->survey.best, options, (RawOptions){0}, &summary->client) != ENQ_OK ||
        inspect_call(summary->client, INSPECT(STATS, stats, &request)) != ENQ_OK)
        return;
    summary->stats = message_copy(&inspect_reply()->stats->base, &summary->survey.arena);
    summary->table = summary->survey.serving ? summary->stats->table : NULL;
}

void summary_free(Summary *summary) {
    if (summary->client)
        enq_close(summary->client, 0);
    survey_free(&summary->survey);
}

const char *summary_problem(Summary *summary) {
    return summary->survey.serving ? "the server has just stopped serving"
                                   : survey_problem(&summary->survey);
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

static bool is_loopback(const char *name) {
    return strncmp(name, "127.", strlen("127.")) == 0 || strcmp(name, "::1") == 0 ||
           strcmp(name, "localhost") == 0;
}

// Such a cluster is a demo or a test, whose copies cannot be apart.
static bool is_all_on_loopback(const Survey *survey) {
    const Enq__Status *serving = survey->serving->status;
    for (const HostStatus *host = survey->hosts; host < survey->hosts + survey->count; host++)
        if (!is_loopback(host->name) ||
            (host->status && strcmp(host->status->host, serving->host) != 0))
            return false;
    for (size_t i = 0; i < serving->n_replicators; i++)
        if (!serving->replicators[i]->shares_host)
            return false;
    return true;
}

const char *survey_shared_host(const Survey *survey) {
    const Enq__ReplicatorStatus *replica = survey->serving ? survey_replica(survey) : NULL;
    return replica && replica->shares_host && !is_all_on_loopback(survey) ? replica->host : NULL;
}

double table_fill(const Enq__TableStats *table) {
    return ratio(table->bytes->now, table->bytes->max);
}

double reject_rate(const Enq__Activity *activity) {
    return ratio(activity->enqueue_rejects, activity->enqueue_requests);
}
