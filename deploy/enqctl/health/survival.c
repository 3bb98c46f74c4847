// Which hosts are missing, and what the loss of a process or of a host would do now.
#include "common/net/address.h"
#include "deploy/enqctl/health/health.h"

typedef enum {
    DEPLOYMENT_STORE,
    DEPLOYMENT_PAIR,
    DEPLOYMENT_PACEMAKER,
    DEPLOYMENT_ETCD,
} Deployment;

static Deployment deployment_of(const Enq__Status *status) {
    if (status->store)
        return DEPLOYMENT_STORE;
    if (!status->arbiter)
        return DEPLOYMENT_PAIR;
    bool has_cib = status->settings && strcmp(status->settings->arbiter, "cib") == 0;
    return has_cib ? DEPLOYMENT_PACEMAKER : DEPLOYMENT_ETCD;
}

static bool is_silent(const Enq__ReplicatorStatus *replicator) {
    return replicator->phase == ENQ__REPLICATOR_STATUS__PHASE__SILENT;
}

// ---- Hosts ----

typedef struct {
    size_t present, all;
} HostCount;

// As the primary and the replica see it, so it holds whichever hosts were asked. Under Pacemaker,
// only one node runs a server, but each runs a replicator.
static HostCount count_hosts(const Survey *survey) {
    const Enq__Status *status = survey->serving->status;
    const Enq__ReplicatorStatus *replica = survey_replica(survey);
    HostCount count = {0, replica && replica->settings ? replica->settings->server_host_count : 0};
    if (deployment_of(status) != DEPLOYMENT_PACEMAKER)
        return (HostCount){1 + status->standbys, count.all};
    for (size_t i = 0; i < status->n_replicators; i++)
        count.present += !is_silent(status->replicators[i]);
    return count;
}

static void report_missing_nodes(Findings *findings, const Survey *survey, HostCount count) {
    const Enq__Status *status = survey->serving->status;
    const char *names = "";
    for (size_t i = 0; i < status->n_replicators; i++)
        if (!is_silent(status->replicators[i]))
            names = arena_format(findings->arena, "%s%s%s", names, *names ? ", " : "",
                                 status->replicators[i]->host);
    finding_add(findings, "server", "", FINDING_WARNING,
                "only %zu of %zu nodes take part (%s); see crm_mon", count.present, count.all,
                names);
}

static void report_missing_servers(Findings *findings, const Survey *survey, HostCount count) {
    for (const HostStatus *host = survey->hosts; host < survey->hosts + survey->count; host++)
        if (!host->status)
            finding_add(findings, "server", host->address, FINDING_WARNING,
                        "%s does not answer: %s", host->address, host->problem);
    if (survey->answered == survey->count && survey->count < count.all && count.present < count.all)
        finding_add(findings, "server", "", FINDING_WARNING,
                    "only %zu of %zu servers take part; ask all hosts to see why", count.present,
                    count.all);
}

void judge_hosts(Health *health) {
    Findings *findings = &health->findings;
    const Survey *survey = &health->summary->survey;
    const Enq__Status *status = survey->serving->status;
    Deployment deployment = deployment_of(status);
    HostCount count = count_hosts(survey);
    if (deployment == DEPLOYMENT_PAIR || deployment == DEPLOYMENT_ETCD)
        report_missing_servers(findings, survey, count);
    if (deployment == DEPLOYMENT_PACEMAKER && count.present < count.all)
        report_missing_nodes(findings, survey, count);
    for (size_t i = 0; i < status->n_replicators; i++)
        if (is_silent(status->replicators[i]))
            finding_add(findings, "server", status->replicators[i]->host, FINDING_WARNING,
                        "the replicator on %s is silent", status->replicators[i]->host);
}

// ---- The loss of the server's process ----

static void judge_standby(Findings *findings, const Enq__StandbyStatus *standby) {
    if (standby->warmth == ENQ__WARMTH__COLD)
        finding_add(findings, "standby", standby->address, FINDING_WARNING,
                    "%s is cold, so its takeover would be slow; its log and the replica's say why",
                    standby->address);
    else
        finding_add(findings, "standby", standby->address, FINDING_OK,
                    "%s is %s, %s batches behind the replica", standby->address,
                    standby->warmth == ENQ__WARMTH__WARM ? "warm" : "catching up",
                    count_text(standby->lag_batches).text);
}

// ---- The loss of a host ----

// Its copies cannot be apart, so there is nothing to warn of.
static bool is_demo(const Survey *survey) {
    const Enq__Status *serving = survey->serving->status;
    for (const HostStatus *host = survey->hosts; host < survey->hosts + survey->count; host++)
        if (!host_is_loopback(host->name) ||
            (host->status && strcmp(host->status->host, serving->host) != 0))
            return false;
    for (size_t i = 0; i < serving->n_replicators; i++)
        if (!serving->replicators[i]->shares_host)
            return false;
    return true;
}

static bool has_standby_elsewhere(const Survey *survey) {
    const Enq__Status *status = survey->serving->status;
    for (size_t i = 0; i < status->n_standby_list; i++) {
        const HostStatus *host = survey_host_of(survey, status->standby_list[i]);
        if (!host || (host->status && strcmp(host->status->host, status->host) != 0))
            return true;
    }
    return false;
}

static bool has_spare_elsewhere(const Enq__Status *status, const Enq__ReplicatorStatus *replica) {
    for (size_t i = 0; i < status->n_replicators; i++) {
        const Enq__ReplicatorStatus *spare = status->replicators[i];
        if (spare->phase == ENQ__REPLICATOR_STATUS__PHASE__IN_SYNC && !*spare->disk_problem &&
            strcmp(spare->host, replica->host) != 0)
            return true;
    }
    return false;
}

// Why the cluster would bear the loss of a host worse than its deployment can, or NULL.
static const char *shortfall(Survey *survey, const Enq__ReplicatorStatus *replica) {
    const Enq__Status *status = survey->serving->status;
    Deployment deployment = deployment_of(status);
    HostCount count = count_hosts(survey);
    Arena *arena = &survey->arena;
    if (!status->failover_safe)
        return arena_format(arena, "without %s, no server may be able to take over", status->host);
    if (deployment != DEPLOYMENT_PACEMAKER && !has_standby_elsewhere(survey))
        return arena_format(arena, "without %s, no standby is left", status->host);
    if (deployment == DEPLOYMENT_PAIR)
        return NULL;
    if (!has_spare_elsewhere(status, replica))
        return arena_format(arena, "without %s, no sound spare is in sync to become the replica",
                            replica->host);
    if (count.present < count.all && 2 * (count.present - 1) <= count.all)
        return deployment == DEPLOYMENT_PACEMAKER
                   ? "without one more node, Pacemaker has no quorum"
                   : "without one more host, an etcd on these hosts has no quorum";
    return NULL;
}

static void conclude(Health *health, const char *check, Severity severity, HostLoss host_loss,
                     const char *verdict) {
    health->host_loss = host_loss;
    health->host_loss_verdict = verdict;
    finding_add(&health->findings, check, "", severity, "%s", verdict);
}

static void judge_host_loss(Health *health) {
    Survey *survey = &health->summary->survey;
    const Enq__Status *status = survey->serving->status;
    const Enq__ReplicatorStatus *replica = survey_replica(survey);
    Arena *arena = &survey->arena;
    if (!replica) {
        conclude(health, "host_loss", FINDING_OK, HOST_LOSS_STOPS_SERVICE,
                 arena_format(arena,
                              "without %s, the locks wait in the store until a server starts on it",
                              status->host));
    } else if (replica->shares_host && is_demo(survey)) {
        conclude(health, "host_loss", FINDING_OK, HOST_LOSS_LOSES_LOCKS,
                 "all daemons run on this machine, as in a demo");
    } else if (replica->shares_host) {
        health->shared_host = replica->host;
        conclude(
            health, "placement", FINDING_WARNING, HOST_LOSS_LOSES_LOCKS,
            arena_format(
                arena,
                "both copies are on one host, %s; they part once a replicator on another host is in sync",
                replica->host));
    } else if (shortfall(survey, replica)) {
        conclude(health, "host_loss", FINDING_WARNING, HOST_LOSS_STOPS_SERVICE,
                 shortfall(survey, replica));
    } else if (deployment_of(status) == DEPLOYMENT_PAIR) {
        conclude(
            health, "host_loss", FINDING_OK, HOST_LOSS_STOPS_SERVICE,
            arena_format(
                arena,
                "without %s, a standby takes over; without %s, which has the replica, requests wait for it or for an operator",
                status->host, replica->host));
    } else {
        conclude(health, "host_loss", FINDING_OK, HOST_LOSS_SURVIVED,
                 "without any one host, service returns by itself");
    }
}

void judge_survival(Health *health) {
    const Enq__Status *status = health->summary->survey.serving->status;
    finding_add(&health->findings, "failover", "",
                status->failover_safe ? FINDING_OK : FINDING_WARNING, "%s",
                status->failover_verdict);
    for (size_t i = 0; i < status->n_standby_list; i++)
        judge_standby(&health->findings, status->standby_list[i]);
    judge_host_loss(health);
}

const char *host_loss_name(HostLoss host_loss) {
    static const char *const names[] = {NULL, "survived", "stops_service", "loses_locks"};
    return names[host_loss];
}
