// ensmon: a health check in the manner of SAP's tool of that name.
#include "deploy/enqctl/inspect/summary.h"

enum {
    CHECK_SERVER = 1,
    CHECK_REPLICATION = 2,
};

typedef struct {
    ExitCode code;
    const char *message;
} Health;

// Status alone is answered without the second copy, so a real request follows.
static Health check_server(Ctl *ctl, Summary *summary) {
    if (!summary->table)
        return (Health){exit_code_of_summary(summary), summary_problem(summary)};
    Enq__ListRequest request = ENQ__LIST_REQUEST__INIT;
    request.cursor = UINT64_MAX; // Past the end, so it costs nothing.
    enq_result result = inspect_call(summary->client, INSPECT(LIST, list, &request));
    if (result != ENQ_OK)
        return (Health){EXIT_REFUSED, last_message(result)};
    return (Health){EXIT_DONE,
                    ctl_format(ctl, "the server on %s serves", summary->survey.serving->address)};
}

static Health check_replication(Ctl *ctl, const Survey *survey, const char *server) {
    const Enq__ReplicatorStatus *replica = survey_replica(survey);
    if (survey->serving->status->store)
        return (Health){EXIT_DONE, ctl_format(ctl, "%s, and replicates to its store", server)};
    if (!replica || replica->phase != ENQ__REPLICATOR_STATUS__PHASE__IN_SYNC)
        return (Health){EXIT_REFUSED, ctl_format(ctl, "%s, but no replica is in sync", server)};
    if (survey_shared_host(survey))
        return (Health){EXIT_REFUSED, ctl_format(ctl, "%s, but " SHARED_HOST_WARNING, server,
                                                 survey_shared_host(survey))};
    return (Health){EXIT_DONE,
                    ctl_format(ctl, "%s, and the replica on %s is in sync", server, replica->host)};
}

static int run_ensmon(Ctl *ctl) {
    uint64_t check = parse_number(ctl, "CHECK", ctl->operands[0], CHECK_SERVER, CHECK_REPLICATION);
    Summary summary;
    summary_take(ctl, 0, &summary);
    Health health = check_server(ctl, &summary);
    if (health.code == EXIT_DONE && check == CHECK_REPLICATION)
        health = check_replication(ctl, &summary.survey, health.message);
    if (ctl->json)
        print_json(json_pack("{sb so}", "healthy", health.code == EXIT_DONE, "message",
                             json_of_bytes(bytes_of_string(health.message))));
    else
        print_line("%s: %s", health.code == EXIT_DONE ? "OK" : "NOT OK", health.message);
    summary_free(&summary);
    return health.code;
}

const Command ensmon_command = {
    .name = "ensmon",
    .operands = "CHECK",
    .summary = "Check an enqueue server and its replication",
    .description =
        "CHECK is 1 for the server, or 2 for its replication too. Exits with 0 only when "
        "healthy, with 1 if a server runs but is not, and with 3 if none answers. A "
        "server does not serve without its second copy, so then check 1 fails as well. "
        "Check 2 also fails while both copies are on one host.",
    .examples =
        (const Example[]){
            {"Check the server of a profile", "ensmon pf=/etc/enq/server.pfl 1"},
            {"Check instance 00 on a host, and its replication", "ensmon -H enq1 -I 00 2"},
            {0},
        },
    .operands_min = 1,
    .operands_max = 1,
    .run = run_ensmon,
};
