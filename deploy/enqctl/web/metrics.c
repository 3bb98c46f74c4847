// A figure that is not known is left out, never shown as 0.
#include "common/base/clock.h"
#include "common/base/memory.h"
#include "common/base/text.h"
#include "deploy/enqctl/health/health.h"
#include "deploy/enqctl/inspect/show.h"
#include "deploy/enqctl/web/web.h"

#define SAP "sap_enqueue_server_"
#define YELLOW_FILL 0.80
#define RED_FILL 0.95

// The values of SAP's states.
typedef enum {
    GREY = 1,
    GREEN,
    YELLOW,
    RED,
} Colour;

static void describe(FILE *out, const char *name, const char *type, const char *help) {
    fprintf(out, "# HELP %s %s\n# TYPE %s %s\n", name, help, name, type);
}

static void metric(FILE *out, const char *name, const char *type, double value, const char *help) {
    describe(out, name, type, help);
    fprintf(out, "%s %.15g\n", name, value);
}

static void gauge(FILE *out, const char *name, double value, const char *help) {
    metric(out, name, "gauge", value, help);
}

static void counter(FILE *out, const char *name, double value, const char *help) {
    metric(out, name, "counter", value, help);
}

static double seconds(uint64_t us) {
    return (double)us / 1e6;
}

static void write_level_part(FILE *out, const char *what, const char *part, const char *type,
                             double value, const char *help) {
    char name[64];
    snprintf(name, sizeof name, SAP "%s_%s", what, part);
    metric(out, name, type, value, help);
}

// Locks, owners and arguments share one memory, so each is as close to its end as that is.
static void write_level(FILE *out, const char *what, const Enq__Level *level, double fill) {
    Colour colour = !level ? GREY : fill >= RED_FILL ? RED : fill >= YELLOW_FILL ? YELLOW : GREEN;
    write_level_part(out, what, "state", "gauge", colour,
                     "1 unavailable; 2, 3 and 4 for a table below 80%, below 95% and above that");
    if (!level)
        return;
    write_level_part(out, what, "now", "gauge", level->now, "How many the table holds");
    write_level_part(out, what, "high", "counter", level->peak, "The most that it has held");
    write_level_part(out, what, "max", "gauge", level->max, "The most that it can hold");
}

static Colour replication_colour(const Health *health) {
    const Survey *survey = &health->summary->survey;
    if (!survey->best)
        return GREY;
    if (survey->serving)
        return health->shared_host ? YELLOW : GREEN;
    const Enq__ReplicatorStatus *replica = survey_replica(survey);
    return replica && replica->phase == ENQ__REPLICATOR_STATUS__PHASE__COPYING ? YELLOW : RED;
}

static void write_states(FILE *out, const Health *health) {
    const Enq__TableStats *table = health->summary->table;
    double fill = table ? table_fill(table) : 0;
    write_level(out, "locks", table ? table->locks : NULL, fill);
    write_level(out, "owner", table ? table->owners : NULL, fill);
    write_level(out, "arguments", table ? table->arguments : NULL, fill);
    gauge(out, SAP "replication_state", replication_colour(health),
          "1 no server answers, 2 in sync, 3 copying or on the server's host, 4 no second copy");
}

static void write_sap_counters(FILE *out, const Enq__Counters *all) {
    counter(out, SAP "enqueue_requests", all->enqueue_requests, "Requests for locks");
    counter(out, SAP "enqueue_rejects", all->enqueue_rejects, "Those that were refused");
    counter(out, SAP "enqueue_errors", all->enqueue_errors,
            "Those that were invalid or hit a limit");
    counter(out, SAP "dequeue_requests", all->dequeue_requests, "Requests to unlock");
    counter(out, SAP "dequeue_errors", all->dequeue_errors,
            "Failed unlocks, releases and hand-overs");
    counter(out, SAP "dequeue_all_requests", all->dequeue_all_requests, "Releases by owner");
    counter(out, SAP "cleanup_requests", all->cleanup_requests, "Deletions and expired sessions");
    counter(out, SAP "backup_requests", all->backup_requests, "Hand-overs");
    counter(out, SAP "reporting_requests", all->reporting_requests, "Listings and reports");
    counter(out, SAP "compress_requests", all->compress_requests, "None: the table needs none");
    counter(out, SAP "verify_requests", all->verify_requests, "Comparisons of the two copies");
    counter(out, SAP "lock_time", seconds(all->lock_time_us), "Seconds of work on requests");
    counter(out, SAP "lock_wait_time", seconds(all->lock_wait_time_us), "Seconds spent queueing");
    counter(out, SAP "server_time", seconds(all->server_time_us),
            "Seconds from arrival to reply, summed over all requests");
}

static void write_latency(FILE *out, const Enq__Stats *stats) {
    const Enq__Latency *recent = stats->recent_latency;
    const struct {
        const char *quantile;
        uint64_t us;
    } points[] = {{"0.5", recent->p50_us},
                  {"0.9", recent->p90_us},
                  {"0.99", recent->p99_us},
                  {"0.999", recent->p999_us}};
    describe(out, "enq_latency_seconds", "summary",
             "From a request's arrival to its reply; quantiles of the last one to two minutes");
    for (size_t i = 0; i < ARRAY_COUNT(points) && recent->replies > 0; i++)
        fprintf(out, "enq_latency_seconds{quantile=\"%s\"} %.15g\n", points[i].quantile,
                seconds(points[i].us));
    fprintf(out, "enq_latency_seconds_sum %.15g\nenq_latency_seconds_count %.15g\n",
            seconds(stats->counters->server_time_us), (double)stats->counters->replies);
}

static void write_service(FILE *out, const Enq__Stats *stats) {
    const Enq__TableStats *table = stats->table;
    const Enq__Counters *all = stats->counters;
    gauge(out, "enq_table_fill_ratio", table_fill(table), "The share of enque/table_size in use");
    gauge(out, "enq_sessions", table->sessions, "Client sessions");
    gauge(out, "enq_connections", stats->connections, "Client connections");
    gauge(out, "enq_waiters", table->waiters, "Requests in the queue");
    gauge(out, "enq_oldest_lock_age_seconds",
          table->oldest ? age_s(table->oldest->granted_at_s, stats->now_s) : 0,
          "0 if the table is empty");
    gauge(out, "enq_recent_reject_ratio", reject_rate(stats->recent),
          "The share of the last minute's requests for locks that was refused");
    counter(out, "enq_overflows_total", all->overflows, "Requests that met a full table or quota");
    counter(out, "enq_deadlocks_total", all->deadlocks, "Waits that would have closed a cycle");
    counter(out, "enq_expired_sessions_total", all->expired_sessions, "Leases that ran out");
    counter(out, "enq_deleted_locks_total", all->deleted_locks, "Locks that operators deleted");
    write_latency(out, stats);
}

// A host's address is a validated name or number, so it needs no escapes in a label.
static void write_servers(FILE *out, const Survey *survey) {
    describe(out, "enq_server_up", "gauge", "Whether the server answers");
    for (size_t i = 0; i < survey->count; i++)
        fprintf(out, "enq_server_up{server=\"%s\"} %d\n", survey->hosts[i].address,
                survey->hosts[i].status != NULL);
    describe(out, "enq_takeovers_total", "counter", "How often this server process became primary");
    for (size_t i = 0; i < survey->count; i++)
        if (survey->hosts[i].status)
            fprintf(out, "enq_takeovers_total{server=\"%s\"} %.15g\n", survey->hosts[i].address,
                    (double)survey->hosts[i].status->takeovers);
}

static void write_label(FILE *out, const char *name, const char *value) {
    Buffer printable = {0};
    text_append_printable(&printable, bytes_of_string(value));
    fprintf(out, "%s=\"", name);
    for (size_t at = 0; at < printable.len; at++)
        fprintf(out, printable.data[at] == '"' || printable.data[at] == '\\' ? "\\%c" : "%c",
                printable.data[at]);
    fputc('"', out);
    buffer_free(&printable);
}

static void write_disks(FILE *out, const Survey *survey) {
    Daemons daemons;
    survey_daemons(survey, &daemons);
    describe(out, "enq_disk_problem", "gauge", "Whether the daemon's disk or files have a problem");
    for (const DaemonFacts *daemon = daemons.items; daemon < daemons.items + daemons.count;
         daemon++) {
        fputs("enq_disk_problem{", out);
        write_label(out, "daemon", daemon->name);
        fputc(',', out);
        write_label(out, "cause", daemon->disk_problem);
        fprintf(out, "} %d\n", *daemon->disk_problem != '\0');
    }
}

static void write_standby_figure(FILE *out, const char *name, const Enq__StandbyStatus *standby,
                                 uint64_t value) {
    fprintf(out, "%s{", name);
    write_label(out, "standby", standby->address);
    fprintf(out, "} %.15g\n", (double)value);
}

static void write_standbys(FILE *out, const Enq__Status *status) {
    Enq__StandbyStatus *const *list = status->standby_list;
    gauge(out, "enq_standbys", status->standbys, "Servers that could take over");
    describe(out, "enq_standby_warmth", "gauge", "0 cold, 1 catching up, 2 warm");
    for (size_t i = 0; i < status->n_standby_list; i++)
        write_standby_figure(out, "enq_standby_warmth", list[i], list[i]->warmth);
    describe(out, "enq_standby_lag_batches", "gauge", "How far the standby is behind the replica");
    for (size_t i = 0; i < status->n_standby_list; i++)
        if (list[i]->warmth != ENQ__WARMTH__COLD)
            write_standby_figure(out, "enq_standby_lag_batches", list[i], list[i]->lag_batches);
}

static void write_replication(FILE *out, const Survey *survey) {
    const Enq__Status *status = survey->serving->status;
    gauge(out, "enq_epoch", status->epoch, "Rises with every failover and change of the replica");
    gauge(out, "enq_quarantine_seconds", status->quarantine_ms / 1e3,
          "Until locks are granted again after a loss");
    gauge(out, "enq_failover_safe", status->failover_safe,
          "Whether a failover, or a restart on the store, would work now");
    if (!status->store)
        write_standbys(out, status);
}

// Also while no server serves: a replica that lags may be why.
static void write_replica(FILE *out, const Survey *survey) {
    const Enq__ReplicatorStatus *replica = survey_replica(survey);
    if (!replica || !survey->best->status->primary)
        return;
    gauge(out, "enq_replica_lag_batches", replica->lag_batches, "Sent and not yet acknowledged");
    gauge(out, "enq_replica_lag_bytes", replica->lag_bytes, "Sent and not yet acknowledged");
    gauge(out, "enq_replica_shares_host", replica->shares_host,
          "Whether both copies are on one host");
}

// Prometheus takes each series once, so the first of the worst findings stands for the others.
static bool stands_for_its_series(const Findings *findings, const Finding *finding) {
    const Finding *worst = NULL;
    for (const Finding *each = findings->first; each; each = each->next)
        if (strcmp(each->check, finding->check) == 0 &&
            strcmp(each->subject, finding->subject) == 0 &&
            (!worst || each->severity > worst->severity))
            worst = each;
    return worst == finding;
}

// No message becomes a label: it may name a lock, and each change would restart an alert's wait.
static void write_health(FILE *out, const Health *health) {
    const Findings *findings = &health->findings;
    gauge(out, "enq_health", findings->worst, "The worst finding: 0 ok, 1 warning, 2 failed");
    describe(out, "enq_finding", "gauge", "A check of enqctl status: 0 ok, 1 warning, 2 failed");
    for (const Finding *finding = findings->first; finding; finding = finding->next) {
        if (!stands_for_its_series(findings, finding))
            continue;
        fprintf(out, "enq_finding{check=\"%s\",", finding->check);
        write_label(out, "subject", finding->subject);
        fprintf(out, "} %d\n", finding->severity);
    }
    if (health->host_loss != HOST_LOSS_UNKNOWN)
        gauge(out, "enq_host_loss", health->host_loss - HOST_LOSS_SURVIVED,
              "The loss of one host, at worst: 0 is survived, 1 stops service, 2 loses locks");
}

static void write_expiry(FILE *out, const Expiry *expiry) {
    if (expiry->at_s == 0)
        return;
    describe(out, "enq_certificate_expiry_seconds", "gauge",
             "Until the first certificate of a daemon or a connected client expires");
    fputs("enq_certificate_expiry_seconds{", out);
    write_label(out, "of", expiry->whose);
    fprintf(out, "} %.15g\n", (double)(expiry->at_s - wall_s()));
}

void metrics_write(const Site *site, FILE *out) {
    Summary summary;
    summary_take(site->ctl, 0, &summary);
    Health health = health_judge(site->ctl, &summary, OLD_LOCK_MS_DEFAULT);
    gauge(out, "enq_serving", summary.table != NULL,
          "Whether a server answers through its second copy");
    gauge(out, "enq_survey_timestamp_seconds", (double)wall_s(), "When the cluster was asked");
    write_health(out, &health);
    write_expiry(out, &health.first_expiry);
    write_servers(out, &summary.survey);
    write_replica(out, &summary.survey);
    write_disks(out, &summary.survey);
    write_states(out, &health);
    if (summary.table) {
        write_sap_counters(out, summary.stats->counters);
        write_service(out, summary.stats);
        write_replication(out, &summary.survey);
    }
    summary_free(&summary);
}
