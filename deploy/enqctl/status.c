// enqctl status: who serves, what the cluster would survive, and what is wrong with it.
#include "common/base/clock.h"
#include "common/base/memory.h"
#include "deploy/enqctl/frame/process.h"
#include "deploy/enqctl/health/health.h"
#include "deploy/enqctl/inspect/show.h"

#include <inttypes.h>
#include <time.h>
#include <unistd.h>

static const char *server_role(const Enq__Status *status) {
    return status->primary ? "primary" : "standby";
}

static const char *phase_name(const Enq__ReplicatorStatus *replicator) {
    static const char *const names[] = {"idle", "copying", "in_sync", "silent"};
    return replicator->phase <= ENQ__REPLICATOR_STATUS__PHASE__SILENT ? names[replicator->phase]
                                                                      : "unknown";
}

static const char *warmth_name(const Enq__StandbyStatus *standby) {
    static const char *const names[] = {"cold", "catching_up", "warm"};
    return standby->warmth <= ENQ__WARMTH__WARM ? names[standby->warmth] : "unknown";
}

// A server that does not serve cannot count, and 0 would look like an empty table.
static json_t *json_of_count(const Enq__Status *status, uint64_t count) {
    return status->serving ? json_integer((json_int_t)count) : json_null();
}

static json_t *json_of_replicators(const Enq__Status *status) {
    json_t *list = json_array();
    for (size_t i = 0; i < status->n_replicators; i++) {
        const Enq__ReplicatorStatus *replicator = status->replicators[i];
        // clang-format off
        json_array_append_new(list, json_pack("{so so ss ss sb sb so sI sI so}",
            "identity", json_of_id(replicator->identity),
            "host", json_of_string(replicator->host),
            "role", replicator->replica ? "replica" : "spare",
            "phase", phase_name(replicator),
            "has_copy", replicator->has_copy,
            "shares_host", replicator->shares_host,
            "disk_problem", json_of_string(replicator->disk_problem),
            "lag_batches", (json_int_t)replicator->lag_batches,
            "lag_bytes", (json_int_t)replicator->lag_bytes,
            "locks", replicator->has_copy ? json_integer((json_int_t)replicator->locks)
                                          : json_null()));
        // clang-format on
    }
    return list;
}

static json_t *json_of_standbys(const Enq__Status *status) {
    json_t *list = json_array();
    for (size_t i = 0; i < status->n_standby_list; i++) {
        const Enq__StandbyStatus *standby = status->standby_list[i];
        bool is_cold = standby->warmth == ENQ__WARMTH__COLD;
        // clang-format off
        json_array_append_new(list, json_pack("{so ss so so}",
            "address", json_of_string(standby->address),
            "warmth", warmth_name(standby),
            "lag_batches", is_cold ? json_null() : json_integer((json_int_t)standby->lag_batches),
            "lag_bytes", is_cold ? json_null() : json_integer((json_int_t)standby->lag_bytes)));
        // clang-format on
    }
    return list;
}

static json_t *json_of_host(const HostStatus *host) {
    const Enq__Status *status = host->status;
    if (!status)
        return json_pack("{so sb sb so}", "address", json_of_string(host->address), "reachable",
                         false, "serving", false, "reason", json_of_string(host->problem));
    const Enq__Record *record = status->record;
    // clang-format off
    return json_pack("{so sb ss sb sb so so sI so so so ss so sI so sb so sI so sb sb sb so so sI so so sI sI}",
        "address", json_of_string(host->address),
        "reachable", true,
        "role", server_role(status),
        "serving", status->serving,
        "stalled", status->stalled,
        "reason", json_of_string(status->reason),
        "table_id", status->table_id ? json_of_id(status->table_id) : json_null(),
        "epoch", (json_int_t)status->epoch,
        "locks", json_of_count(status, status->locks),
        "sessions", json_of_count(status, status->sessions),
        "waiters", json_of_count(status, status->waiters),
        "replication", status->store ? "store" : "tcp",
        "replicators", json_of_replicators(status),
        "standbys", (json_int_t)status->standbys,
        "standby_list", json_of_standbys(status),
        "failover_safe", status->failover_safe,
        "failover_verdict", json_of_string(status->failover_verdict),
        "quarantine_ms", (json_int_t)status->quarantine_ms,
        "record", !record ? json_null() : json_pack("{so sI so}",
            "table_id", json_of_id(record->table_id),
            "epoch", (json_int_t)record->epoch,
            "replica", json_of_id(record->replica)),
        "holds_table", status->holds_table,
        "loss", status->loss,
        "arbiter", status->arbiter,
        "arbiter_problem", json_of_string(status->arbiter_problem),
        "disk_problem", json_of_string(status->disk_problem),
        "longest_lease_ms", (json_int_t)status->longest_lease_ms,
        "host", json_of_string(status->host),
        "version", json_of_string(status->version),
        "uptime_s", (json_int_t)status->uptime_s,
        "takeovers", (json_int_t)status->takeovers);
    // clang-format on
}

static json_t *json_or_null(const char *text) {
    return text ? json_of_string(text) : json_null();
}

static json_t *json_of_expiry(const Expiry *expiry) {
    return expiry->at_s ? json_pack("{sI so}", "at", (json_int_t)expiry->at_s, "of",
                                    json_of_string(expiry->whose))
                        : json_null();
}

json_t *json_of_status(const Health *health) {
    Survey *survey = &health->summary->survey;
    json_t *document =
        survey->best ? json_of_host(survey->best)
                     : json_pack("{sb sn sb so sn sn sn sb}", "reachable", false, "role", "serving",
                                 false, "reason", json_of_string(survey_problem(survey)),
                                 "table_id", "epoch", "locks", "failover_safe", false);
    json_t *servers = json_array();
    for (size_t i = 0; i < survey->count; i++)
        json_array_append_new(servers, json_of_host(&survey->hosts[i]));
    // clang-format off
    json_object_update_new(document, json_pack("{ss ss so so so so so so}",
        "result", enq_result_name(survey_result(survey)),
        "health", severity_name(health->findings.worst),
        "findings", json_of_findings(&health->findings, FINDING_WARNING),
        "host_loss", json_or_null(host_loss_name(health->host_loss)),
        "host_loss_verdict", json_or_null(health->host_loss_verdict),
        "shared_host", json_or_null(health->shared_host),
        "first_expiry", json_of_expiry(&health->first_expiry),
        "servers", servers));
    // clang-format on
    return document;
}

static void print_survival(const Health *health, const Enq__Status *status) {
    bool falls_short = findings_trouble(&health->findings, "host_loss") || health->shared_host;
    bool says_more =
        *status->failover_verdict && strcmp(status->failover_verdict, status->reason) != 0;
    const char *safety = falls_short ? "PARTLY SAFE" : "safe";
    print_line("Failover  %s%s%s", status->failover_safe ? safety : "NOT SAFE",
               says_more ? ": " : "", says_more ? status->failover_verdict : "");
    static const char *const outcomes[][2] = {
        [HOST_LOSS_SURVIVED] = {"survived"},
        [HOST_LOSS_STOPS_SERVICE] = {"may stop service", "MAY STOP SERVICE"},
        [HOST_LOSS_LOSES_LOCKS] = {"loses locks", "LOSES LOCKS"},
    };
    if (health->host_loss != HOST_LOSS_UNKNOWN)
        print_line("Host loss %s: %s", outcomes[health->host_loss][falls_short],
                   health->host_loss_verdict);
}

static void print_service(const Health *health) {
    const HostStatus *best = health->summary->survey.best;
    const Enq__Status *status = best->status;
    if (status->serving)
        print_line("Service   serving on %s%s", best->address,
                   status->quarantine_ms ? ", but GRANTING NOTHING" : "");
    else
        print_line("Service   NOT SERVING: %s", status->reason);
    if (status->table_id)
        print_line("Table     %016" PRIx64 ", epoch %" PRIu64 "%s", status->table_id, status->epoch,
                   status->store ? ", replicated to a store" : "");
    if (status->serving)
        print_line("Locks     %s (sessions %s, waiters %s)", count_text(status->locks).text,
                   count_text(status->sessions).text, count_text(status->waiters).text);
    else
        print_line("Locks     unavailable");
    print_survival(health, status);
}

static bool has_own_line(const Finding *finding) {
    static const char *const checks[] = {"service", "failover", "host_loss", "placement"};
    for (size_t i = 0; i < ARRAY_COUNT(checks); i++)
        if (strcmp(finding->check, checks[i]) == 0)
            return true;
    return false;
}

static void print_findings(const Health *health) {
    const Expiry *expiry = &health->first_expiry;
    if (expiry->at_s)
        print_line("Expiry    %s, %s", time_text((uint64_t)expiry->at_s, "%F").text, expiry->whose);
    for (const Finding *finding = health->findings.first; finding; finding = finding->next) {
        if (finding->severity != FINDING_OK && !has_own_line(finding))
            print_line("%-9s %s", finding->severity == FINDING_FAILED ? "FAILED" : "Warning",
                       finding->message);
    }
}

static void print_servers(const Survey *survey) {
    Grid grid = {0};
    grid_row(&grid, "SERVER", "HOST", "ROLE", "EPOCH", "UP", "VERSION", "STATE", NULL);
    for (size_t i = 0; i < survey->count; i++) {
        const HostStatus *host = &survey->hosts[i];
        const Enq__Status *status = host->status;
        if (!status) {
            grid_row(&grid, host->address, "-", "unreachable", "-", "-", "-", host->problem, NULL);
            continue;
        }
        char epoch[24];
        snprintf(epoch, sizeof epoch, "%" PRIu64, status->epoch);
        bool was_said =
            !survey->serving && strcmp(status->reason, survey->best->status->reason) == 0;
        const char *state = status->serving ? "serving" : was_said ? "not serving" : status->reason;
        grid_row(&grid, host->address, status->host, server_role(status), epoch,
                 status->uptime_s ? duration_text(status->uptime_s * 1000000).text : "0 s",
                 status->version, state, NULL);
    }
    grid_print(&grid);
}

static void print_replicators(const Enq__Status *status) {
    Grid grid = {0};
    grid_row(&grid, "REPLICATOR", "HOST", "ROLE", "STATE", "LOCKS", "LAG", NULL);
    for (size_t i = 0; i < status->n_replicators; i++) {
        const Enq__ReplicatorStatus *replicator = status->replicators[i];
        grid_cell(&grid, "%016" PRIx64, replicator->identity);
        grid_cell(&grid, "%s%s", replicator->host,
                  replicator->shares_host ? " (the server's host)" : "");
        grid_cell(&grid, "%s", replicator->replica ? "replica" : "spare");
        grid_cell(&grid, "%s", phase_name(replicator));
        grid_cell(&grid, "%s",
                  replicator->has_copy ? count_text(replicator->locks).text : "no copy");
        grid_cell(&grid, "%s batches, %s bytes", count_text(replicator->lag_batches).text,
                  count_text(replicator->lag_bytes).text);
        grid_end_row(&grid);
    }
    putchar('\n');
    grid_print(&grid);
}

static void print_standbys(const Enq__Status *status) {
    Grid grid = {0};
    grid_row(&grid, "STANDBY", "STATE", "LAG", NULL);
    for (size_t i = 0; i < status->n_standby_list; i++) {
        const Enq__StandbyStatus *standby = status->standby_list[i];
        grid_cell(&grid, "%s", standby->address);
        grid_cell(&grid, "%s", warmth_name(standby));
        if (standby->warmth == ENQ__WARMTH__COLD)
            grid_cell(&grid, "-");
        else
            grid_cell(&grid, "%s batches, %s bytes", count_text(standby->lag_batches).text,
                      count_text(standby->lag_bytes).text);
        grid_end_row(&grid);
    }
    putchar('\n');
    grid_print(&grid);
}

static void print_status(const Health *health) {
    const Survey *survey = &health->summary->survey;
    if (survey->best) {
        print_service(health);
    } else {
        print_line("Service   UNREACHABLE: no server answers");
        print_line("Locks     unavailable");
    }
    print_findings(health);
    putchar('\n');
    print_servers(survey);
    if (survey->best && survey->best->status->n_replicators > 0)
        print_replicators(survey->best->status);
    if (survey->best && survey->best->status->n_standby_list > 0)
        print_standbys(survey->best->status);
}

static void print_watch_heading(void) {
    char now[32];
    strftime(now, sizeof now, "%F %T", localtime(&(time_t){wall_s()}));
    printf("%sTime      %s\n", isatty(STDOUT_FILENO) ? "\033[H\033[J" : "\n", now);
}

static ExitCode report_cluster(Ctl *ctl) {
    Summary summary;
    summary_take(ctl, 0, &summary);
    Health health = health_judge(ctl, &summary, OLD_LOCK_MS_DEFAULT);
    const Finding *strangers = findings_trouble(&health.findings, "hosts");
    if (strangers)
        ctl_note(ctl, "warning: %s", strangers->message);
    if (ctl->json)
        print_json(json_of_status(&health));
    else
        print_status(&health);
    ExitCode code = exit_code_of_survey(&summary.survey);
    summary_free(&summary);
    return code;
}

static ExitCode report_replica(Ctl *ctl) {
    enq_client *client = ctl_observe_replica(ctl);
    Enq__StatusRequest request = ENQ__STATUS_REQUEST__INIT;
    enq_result result = cluster_call(
        client, (Enq__ClusterRequest){.command_case = ENQ__CLUSTER_REQUEST__COMMAND_STATUS,
                                      .status = &request});
    const Enq__ClusterReply *reply = raw_last_reply()->detail->cluster;
    const Enq__Status *status = reply ? reply->status : NULL;
    bool answered = status && status->n_replicators > 0;
    bool has_copy = answered && status->replicators[0]->has_copy;
    const char *reason = answered ? status->reason : last_message(result);
    if (ctl->json) {
        // clang-format off
        print_json(json_pack("{ss so so so so so}",
            "result", has_copy ? "ok" : answered ? "no_copy" : "unreachable",
            "reason", json_of_string(reason),
            "table_id", has_copy ? json_of_id(status->table_id) : json_null(),
            "epoch", has_copy ? json_integer((json_int_t)status->epoch) : json_null(),
            "locks", has_copy ? json_integer((json_int_t)status->replicators[0]->locks) : json_null(),
            "replicators", answered ? json_of_replicators(status) : json_array()));
        // clang-format on
    } else {
        if (has_copy)
            print_line("Copy      table %016" PRIx64 ", epoch %" PRIu64, status->table_id,
                       status->epoch);
        else
            print_line("Copy      %s: %s", answered ? "NONE" : "UNREACHABLE", reason);
        if (answered)
            print_replicators(status);
    }
    enq_close(client, 0);
    return has_copy ? EXIT_DONE : answered ? EXIT_REFUSED : EXIT_UNREACHABLE;
}

static int run_status(Ctl *ctl) {
    bool watches = option_given(ctl, "--watch") || option_given(ctl, "--interval") ||
                   option_given(ctl, "--count");
    uint64_t interval_ms = option_duration_ms(ctl, "--interval", 1000, WAIT_MS_MAX);
    uint64_t left = option_number(ctl, "--count", watches ? UINT64_MAX : 1, 1, UINT32_MAX);
    if (watches)
        catch_stop_signals();
    for (;;) {
        if (watches && !ctl->json)
            print_watch_heading();
        ExitCode code = option_given(ctl, "--replica") ? report_replica(ctl) : report_cluster(ctl);
        if (--left > 0 && fflush(stdout) == 0 && !stop_signal())
            sleep_ms(interval_ms);
        if (left == 0 || ferror(stdout) || stop_signal())
            return code;
    }
}

const Command status_command = {
    .name = "status",
    .summary = "Show who serves, and whether a failover now is safe",
    .description =
        "Asks every server side by side, and sends one request through the second copy. Shows every warning. Exits with 0 if one serves, warnings or not, with 1 if one runs "
        "but none serves, and with 3 if none answers. While none serves, the count of "
        "locks is unavailable (null in JSON).",
    .options =
        (const Option[]){
            {"--replica", NULL,
             "Ask the replicator through the socket in its enq/state_dir; exit with 0 if it has a whole copy"},
            {"--watch", NULL, "Repeat until interrupted; with --json, one document a line"},
            {"--interval", "SECONDS", "The pause of --watch; default 1"},
            {"--count", "N", "End --watch after N reports"},
            {0},
        },
    .examples =
        (const Example[]){
            {"Look at a cluster", "enqctl -H enq1,enq2 status"},
            {"Follow a failover", "enqctl status --watch --interval 0.2"},
            {0},
        },
    .run = run_status,
};
