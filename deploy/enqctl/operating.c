// enqctl verify, switchover and recover.
#include "deploy/enqctl/operating.h"

#include "deploy/enqctl/confirmed_hosts.h"
#include "deploy/enqctl/frame/process.h"

#include <inttypes.h>

enum {
    RETRY_MS = 20
};

// The server does not take a command while it moves its replica, which it may do at any moment.
static bool pauses_to_retry(const Ctl *ctl, enq_result result, uint64_t start_us) {
    if (result != ENQ_NOT_SERVING || stop_signal() ||
        steady_us() - start_us >= ctl->timeout_ms * US_PER_MS)
        return false;
    sleep_ms(RETRY_MS);
    return true;
}

static int run_verify(Ctl *ctl) {
    Enq__Verify verify = ENQ__VERIFY__INIT;
    Enq__ClusterRequest command = {.command_case = ENQ__CLUSTER_REQUEST__COMMAND_VERIFY,
                                   .verify = &verify};
    uint64_t start_us = steady_us();
    enq_client *client = NULL;
    enq_result result;
    do {
        if (client)
            enq_close(client, 0);
        client = ctl_observe_serving(ctl);
        result = cluster_call(client, command);
    } while (pauses_to_retry(ctl, result, start_us));
    ctl_check(ctl, result);
    const Enq__ClusterReply *reply = raw_last_reply()->detail->cluster;
    if (!reply || !reply->verification)
        ctl_fail(ctl, EXIT_UNREACHABLE, "outcome_unknown", "the server's answer has no verdict");
    Enq__Verification found = *reply->verification;
    enq_close(client, 0);
    if (ctl->json) {
        // clang-format off
        print_json(json_pack("{ss sb sI sI sI so so}",
            "result", found.equal ? "equal" : "different",
            "equal", found.equal,
            "batch", (json_int_t)found.batch,
            "server_locks", (json_int_t)found.server_locks,
            "replica_locks", (json_int_t)found.replica_locks,
            "server_checksum", json_of_id(found.server_checksum),
            "replica_checksum", json_of_id(found.replica_checksum)));
        // clang-format on
    } else {
        print_line("The copies %s at batch %" PRIu64 ".", found.equal ? "are equal" : "DIFFER",
                   found.batch);
        print_line("server   checksum %016" PRIx64 ", locks %s", found.server_checksum,
                   count_text(found.server_locks).text);
        print_line("replica  checksum %016" PRIx64 ", locks %s", found.replica_checksum,
                   count_text(found.replica_locks).text);
    }
    return found.equal ? EXIT_DONE : EXIT_REFUSED;
}

Change change_failed(Ctl *ctl, enq_result result, const char *message) {
    return (Change){.result = result, .message = ctl_format(ctl, "%s", message)};
}

Change change_on_host(Ctl *ctl, const HostStatus *host, Enq__ClusterRequest command) {
    uint64_t start_us = steady_us();
    enq_client *client = ctl_observe(ctl, host);
    enq_result result = cluster_call(client, command);
    Change change = change_failed(ctl, result, last_message(result));
    enq_close(client, 0);
    if (result != ENQ_OK)
        return change;

    // A new table counts its epochs by itself, and nothing served before it.
    bool recovers = command.command_case == ENQ__CLUSTER_REQUEST__COMMAND_RECOVER;
    Survey after;
    if (survey_await_serving(ctl, recovers ? 0 : host->status->epoch, ctl->timeout_ms, &after))
        change = (Change){
            .from = ctl_format(ctl, "%s", host->address),
            .to = ctl_format(ctl, "%s", after.serving->address),
            .table_id = after.serving->status->table_id,
            .epoch = after.serving->status->epoch,
            .locks = after.serving->status->locks,
            .replica = after.serving->status->record ? after.serving->status->record->replica : 0,
            .quarantine_ms = after.serving->status->quarantine_ms,
            .took_us = steady_us() - start_us};
    else
        change = change_failed(
            ctl, ENQ_OUTCOME_UNKNOWN,
            ctl_format(ctl, "%s accepted the command, but %s", host->address,
                       after.serving ? "no new epoch has begun" : survey_problem(&after)));
    survey_free(&after);
    return change;
}

void change_check(Ctl *ctl, Change change) {
    if (change.result != ENQ_OK)
        ctl_fail(ctl, exit_code_of(change.result), enq_result_name(change.result), "%s",
                 change.message);
}

json_t *json_of_change(const char *result, Change change) {
    // clang-format off
    return json_pack("{ss so so so so sI sI sf}",
        "result", result,
        "from", json_of_string(change.from),
        "address", json_of_string(change.to),
        "table_id", json_of_id(change.table_id),
        "replica", json_of_id(change.replica),
        "epoch", (json_int_t)change.epoch,
        "locks", (json_int_t)change.locks,
        "took_ms", (double)change.took_us / 1e3);
    // clang-format on
}

Change switch_over(Ctl *ctl) {
    Enq__Switchover switchover = ENQ__SWITCHOVER__INIT;
    Enq__ClusterRequest command = {.command_case = ENQ__CLUSTER_REQUEST__COMMAND_SWITCHOVER,
                                   .switchover = &switchover};
    uint64_t start_us = steady_us();
    Change change;
    do {
        Survey survey;
        change = survey_await_serving(ctl, 0, ctl->timeout_ms, &survey)
                     ? change_on_host(ctl, survey.serving, command)
                     : change_failed(ctl, survey_result(&survey), survey_problem(&survey));
        survey_free(&survey);
    } while (pauses_to_retry(ctl, change.result, start_us));
    return change;
}

static int run_switchover(Ctl *ctl) {
    Change change = switch_over(ctl);
    change_check(ctl, change);
    if (ctl->json)
        print_json(json_of_change("switched_over", change));
    else
        print_line("%s handed over; %s serves in epoch %" PRIu64 " after %s (locks: %s)",
                   change.from, change.to, change.epoch, duration_text(change.took_us).text,
                   count_text(change.locks).text);
    return EXIT_DONE;
}

static void refuse_if_served(Ctl *ctl, Survey *survey) {
    if (!survey->best)
        ctl_fail(ctl, EXIT_UNREACHABLE, "unreachable", "%s", survey_problem(survey));
    if (survey->serving)
        ctl_fail(ctl, EXIT_REFUSED, "refused", "%s serves, so there is no loss to accept",
                 survey->serving->address);
    for (size_t i = 0; i < survey->count; i++) {
        const HostStatus *host = &survey->hosts[i];
        if (host->status && host->status->holds_table && !host->status->loss)
            ctl_fail(ctl, EXIT_REFUSED, "refused",
                     "%s still holds the table, so nothing is lost; start the replicator, or see "
                     "enqctl replica adopt --help",
                     host->address);
    }
}

static int run_recover(Ctl *ctl) {
    if (!option_given(ctl, "--accept-loss"))
        ctl_fail_usage(ctl, "recover gives up every lock of a session, so it needs "
                            "--accept-loss; see enqctl recover --help");
    Survey survey;
    survey_take(ctl, SURVEY_EVERY_HOST, &survey);
    refuse_if_served(ctl, &survey);
    Enq__Recover recover = ENQ__RECOVER__INIT;
    recover.old_is_dead = option_given(ctl, "--old-is-dead");
    ConfirmedHosts confirmed = parse_confirmed_hosts(ctl, &survey);
    recover.vouched_for = confirmed.names;
    recover.n_vouched_for = confirmed.count;
    Change change =
        change_on_host(ctl, survey.best,
                       (Enq__ClusterRequest){.command_case = ENQ__CLUSTER_REQUEST__COMMAND_RECOVER,
                                             .recover = &recover});
    survey_free(&survey);
    change_check(ctl, change);
    if (ctl->json) {
        json_t *document = json_of_change("recovered", change);
        json_object_set_new(document, "quarantine_ms", json_integer(change.quarantine_ms));
        print_json(document);
        return EXIT_DONE;
    }
    print_line("%s serves the new table %016" PRIx64 " (locks from the backup file: %s).",
               change.to, change.table_id, count_text(change.locks).text);
    print_line("Every old session is told that its locks are lost.");
    print_line("Quarantine: nothing is granted for %s, until every old lease has run out.",
               duration_text(change.quarantine_ms * US_PER_MS).text);
    return EXIT_DONE;
}

const Command verify_command = {
    .name = "verify",
    .summary = "Compare the server's table with the replica's",
    .description = "Both sides recompute their checksums at one point in the stream, while "
                   "service goes on. Waits for a change of the replica to end. Exits with 1 if "
                   "they differ.",
    .examples = (const Example[]){{"Before planned work", "enqctl verify"}, {0}},
    .run = run_verify,
};

const Command switchover_command = {
    .name = "switchover",
    .summary = "Hand service to a standby",
    .description = "No lock is lost, and clients follow by themselves. Returns once a server "
                   "serves in a higher epoch. Refused if no standby is waiting.",
    .examples = (const Example[]){{"Free the serving host", "enqctl -H enq1,enq2 switchover"}, {0}},
    .run = run_switchover,
};

const Command recover_command = {
    .name = "recover",
    .summary = "Start a new table after both copies are lost",
    .description =
        "The last resort: a cluster whose hosts all come back recovers by itself. The new table "
        "holds only the durable locks of the backup file, and "
        "every old session is told that its locks are lost. Nothing is granted for the longest "
        "permitted lease (enq/max_lease), because a holder may not have heard yet.\n"
        "Start the replicator and every server that you can first, and name all their hosts. "
        "Refused while any of them serves or holds a table that could. Also refused while a "
        "server cannot be asked: power its host off first, and then name it in --vouch-for.",
    .options =
        (const Option[]){
            {"--accept-loss", NULL, "Required"},
            {"--old-is-dead", NULL,
             "The recorded replica is gone for good, with its copy and its backup file"},
            {"--vouch-for", "HOST[,...]",
             "You have powered these hosts off. If one still serves, two servers grant the same locks"},
            {0},
        },
    .examples =
        (const Example[]){
            {"After status has reported a loss", "enqctl -H enq1,enq2 recover --accept-loss"},
            {"The host enq2 had both copies, and is powered off",
             "enqctl -H enq1 recover --accept-loss --old-is-dead --vouch-for enq2"},
            {0}},
    .run = run_recover,
};
