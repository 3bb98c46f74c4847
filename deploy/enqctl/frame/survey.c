// Asking every host for its status.
#include "common/base/memory.h"
#include "common/state/cluster_id.h"
#include "deploy/enqctl/frame/client_loop.h"
#include "deploy/enqctl/frame/connect.h"
#include "deploy/enqctl/frame/process.h"

#include <inttypes.h>
#include <stdio.h>
#include <strings.h>

enum {
    SURVEY_MS_DEFAULT = 3000,
    STRAGGLER_MS = 250,
    // For one that the replica hears, since its silence makes a failover unsafe.
    STRAGGLING_STANDBY_MS = 1000,
    RESURVEY_MS = 20,
    // A frozen host delays the discovery of its successor by no more than this, at first.
    FIRST_AWAITING_SURVEY_MS = 250,
};

typedef struct {
    Member member;
    Survey *survey;
    HostStatus *host;
} Question;

static const char *keep_text(Survey *survey, const char *text) {
    return arena_format(&survey->arena, "%s", text);
}

static bool knows_more(const Enq__Status *a, const Enq__Status *b) {
    if (a->serving != b->serving)
        return a->serving;
    if (a->epoch != b->epoch)
        return a->epoch > b->epoch;
    return a->primary && !b->primary;
}

static void keep_status(Survey *survey, HostStatus *host, const Enq__Status *status) {
    host->status = message_copy(&status->base, &survey->arena);
    if (!survey->best || knows_more(host->status, survey->best->status))
        survey->best = host;
    if (survey->best->status->serving)
        survey->serving = survey->best;
}

static void take_answer(Member *member, const enq_reply *reply) {
    Question *question = (Question *)member;
    Survey *survey = question->survey;
    if (reply->kind != ENQ_ANSWER)
        return;
    const Enq__ClusterReply *answer = raw_last_reply()->detail->cluster;
    if (!answer || !answer->status) {
        question->host->problem = keep_text(survey, last_message(reply->result));
        return;
    }
    survey->answered++;
    keep_status(survey, question->host, answer->status);
}

static void ask(ClientLoop *loop, Question *question, enq_options options, unsigned round) {
    Enq__StatusRequest status = ENQ__STATUS_REQUEST__INIT;
    Enq__ClusterRequest command = ENQ__CLUSTER_REQUEST__INIT;
    Enq__Request request = ENQ__REQUEST__INIT;
    command.command_case = ENQ__CLUSTER_REQUEST__COMMAND_STATUS;
    command.status = &status;
    request.body_case = ENQ__REQUEST__BODY_CLUSTER;
    request.cluster = &command;

    options.hosts = question->host->address;
    enq_result result = client_loop_add(loop, &question->member, options,
                                        (RawOptions){.observe = true, .first_address = round});
    if (result == ENQ_OK)
        result = raw_start(question->member.client, &request, 1, NULL);
    if (result != ENQ_OK)
        question->host->problem = keep_text(question->survey, last_message(result));
}

static bool is_complete(const Survey *survey) {
    for (size_t i = 0; i < survey->count; i++)
        if (!survey->hosts[i].status && !survey->hosts[i].problem)
            return false;
    return true;
}

const HostStatus *survey_host_of(const Survey *survey, const Enq__StandbyStatus *standby) {
    for (const HostStatus *host = survey->hosts; host < survey->hosts + survey->count; host++)
        if (host != survey->serving && strcasecmp(host->name, standby->address) == 0)
            return host;
    return NULL;
}

// How long the other hosts get once one serves.
static uint64_t grace_us(const Survey *survey, SurveyPatience patience) {
    if (patience != SURVEY_BRIEFLY)
        return patience == SURVEY_EVERY_HOST ? NEVER : 0;
    const Enq__Status *status = survey->serving->status;
    for (size_t i = 0; i < status->n_standby_list; i++) {
        const HostStatus *host = survey_host_of(survey, status->standby_list[i]);
        if (host && !host->status && !host->problem)
            return STRAGGLING_STANDBY_MS * US_PER_MS;
    }
    return STRAGGLER_MS * US_PER_MS;
}

// Each round begins with another of a name's addresses.
static void take_within(const Ctl *ctl, SurveyPatience patience, uint32_t timeout_ms,
                        unsigned round, Survey *survey) {
    const HostList *list = &ctl->config->hosts;
    *survey = (Survey){.count = list->count};
    enq_options options = ctl_client_options(ctl);
    options.timeout_ms = timeout_ms;
    Question questions[SERVER_HOSTS_MAX];
    ClientLoop loop;
    client_loop_open(&loop);
    for (size_t i = 0; i < list->count; i++) {
        HostStatus *host = &survey->hosts[i];
        host->name = list->names[i];
        host_port_format(host->address, sizeof host->address, host->name, list->ports[i]);
        questions[i] = (Question){.member.on_reply = take_answer, .survey = survey, .host = host};
        ask(&loop, &questions[i], options, round);
    }
    uint64_t served_us = NEVER; // Until one serves, each question has its own timeout.
    while (!is_complete(survey) &&
           (served_us == NEVER || loop.now_us - served_us < grace_us(survey, patience))) {
        client_loop_turn(&loop);
        if (survey->serving && served_us == NEVER)
            served_us = loop.now_us;
    }
    client_loop_close(&loop, 0);
    for (size_t i = 0; i < survey->count; i++)
        if (!survey->hosts[i].status && !survey->hosts[i].problem)
            survey->hosts[i].problem = "no answer yet";
}

static void seek_primary_behind_standbys(const Ctl *ctl, uint32_t timeout_ms, Survey *survey) {
    enq_options options = ctl_client_options(ctl);
    options.timeout_ms = timeout_ms;
    for (HostStatus *host = survey->hosts; host < survey->hosts + survey->count; host++) {
        enq_client *client = NULL;
        options.hosts = host->address;
        if (!host->status || survey->best->status->primary ||
            observe_primary(options, (RawOptions){0}, &client) != ENQ_OK)
            continue;
        const Enq__ClusterReply *answer = raw_last_reply()->detail->cluster;
        if (answer && answer->status && answer->status->primary)
            keep_status(survey, host, answer->status);
        enq_close(client, 0);
    }
}

void survey_take(const Ctl *ctl, SurveyPatience patience, Survey *survey) {
    uint32_t timeout_ms = option_given(ctl, "--timeout") ? ctl->timeout_ms : SURVEY_MS_DEFAULT;
    take_within(ctl, patience, timeout_ms, 0, survey);
    seek_primary_behind_standbys(ctl, timeout_ms, survey);
}

void survey_free(Survey *survey) {
    arena_free(&survey->arena);
}

bool survey_await_serving(const Ctl *ctl, uint64_t epoch, uint32_t timeout_ms, Survey *survey) {
    uint64_t start_us = steady_us();
    uint64_t spent_ms = 0;
    for (unsigned round = 0;; round++) {
        uint64_t round_ms =
            MAX_OF(FIRST_AWAITING_SURVEY_MS, MIN_OF(spent_ms, timeout_ms - spent_ms));
        take_within(ctl, SURVEY_UNTIL_SERVING, (uint32_t)round_ms, round, survey);
        if (survey->serving && survey->serving->status->epoch > epoch)
            return true;
        spent_ms = (steady_us() - start_us) / US_PER_MS + RESURVEY_MS;
        if (spent_ms >= timeout_ms || stop_signal())
            return false;
        survey_free(survey);
        sleep_ms(RESURVEY_MS);
    }
}

const char *survey_problem(Survey *survey) {
    Buffer text = {0};
    for (size_t i = 0; i < survey->count; i++) {
        const HostStatus *host = &survey->hosts[i];
        const char *parts[] = {
            i > 0          ? "; "
            : survey->best ? "no server serves: "
                           : "no server answers: ",
            !host->status && strstr(host->problem, host->address) ? "" : host->address,
            !host->status && strstr(host->problem, host->address) ? "" : ": ",
            host->status ? host->status->reason : host->problem,
        };
        for (size_t part = 0; part < ARRAY_COUNT(parts); part++)
            buffer_append(&text, parts[part], strlen(parts[part]));
    }
    buffer_append(&text, "", 1);
    const char *kept = keep_text(survey, (const char *)text.data);
    buffer_free(&text);
    return kept;
}

const char *survey_strangers(Survey *survey) {
    uint32_t own = survey->best ? cluster_id_of(survey->best->status->table_id) : 0;
    for (const HostStatus *host = survey->hosts; host < survey->hosts + survey->count; host++) {
        uint32_t other = host->status ? cluster_id_of(host->status->table_id) : 0;
        if (own != 0 && other != 0 && other != own)
            return arena_format(&survey->arena,
                                "%s belongs to cluster %08" PRIx32 ", but %s to cluster %08" PRIx32
                                ": correct the list of hosts",
                                survey->best->address, own, host->address, other);
    }
    return NULL;
}

enq_result survey_result(const Survey *survey) {
    return survey->serving ? ENQ_OK : survey->best ? ENQ_NOT_SERVING : ENQ_UNREACHABLE;
}

ExitCode exit_code_of_survey(const Survey *survey) {
    return survey->serving ? EXIT_DONE : survey->best ? EXIT_REFUSED : EXIT_UNREACHABLE;
}

static DaemonFacts *add_daemon(Daemons *daemons, const char *disk_problem,
                               const Enq__SharedSettings *settings, const Enq__Upkeep *upkeep) {
    static const Enq__SharedSettings no_settings = ENQ__SHARED_SETTINGS__INIT;
    static const Enq__Upkeep no_upkeep = ENQ__UPKEEP__INIT;
    DaemonFacts *facts = &daemons->items[daemons->count++];
    *facts = (DaemonFacts){"",
                           disk_problem,
                           "",
                           "",
                           "",
                           settings ? settings : &no_settings,
                           upkeep ? upkeep : &no_upkeep};
    return facts;
}

void survey_daemons(const Survey *survey, Daemons *daemons) {
    daemons->count = 0;
    for (const HostStatus *host = survey->hosts; host < survey->hosts + survey->count; host++) {
        const Enq__Status *status = host->status;
        if (!status)
            continue;
        DaemonFacts *facts =
            add_daemon(daemons, status->disk_problem, status->settings, status->upkeep);
        facts->arbiter_problem = status->arbiter_problem;
        facts->version = status->version;
        facts->replication = status->store ? "store" : "tcp";
        snprintf(facts->name, sizeof facts->name, "server %s", host->address);
    }
    const Enq__Status *best = survey->best ? survey->best->status : NULL;
    for (size_t i = 0; best && i < MIN_OF(best->n_replicators, REPLICATORS_MAX); i++) {
        const Enq__ReplicatorStatus *replicator = best->replicators[i];
        DaemonFacts *facts =
            add_daemon(daemons, replicator->disk_problem, replicator->settings, replicator->upkeep);
        snprintf(facts->name, sizeof facts->name, "replicator %016" PRIx64 " on %s",
                 replicator->identity, replicator->host);
    }
}
