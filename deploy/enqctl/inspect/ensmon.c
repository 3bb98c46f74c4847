// ensmon: a health check in the manner of SAP's tool of that name.
#include "deploy/enqctl/health/health.h"

enum {
    CHECK_SERVER = 1,
    CHECK_REPLICATION = 2,
};

typedef struct {
    ExitCode code;
    const char *message;
} Answer;

static Answer answer_check(Ctl *ctl, const Health *health, uint64_t check) {
    Survey *survey = &health->summary->survey;
    if (!survey->serving)
        return (Answer){exit_code_of_survey(survey), survey_problem(survey)};
    const char *server = ctl_format(ctl, "the server on %s serves", survey->serving->address);
    const Finding *trouble = findings_trouble(&health->findings, "quarantine");
    if (!trouble && check == CHECK_REPLICATION)
        trouble = findings_trouble(&health->findings, "placement");
    if (trouble)
        return (Answer){EXIT_REFUSED, ctl_format(ctl, "%s, but %s", server, trouble->message)};
    if (check == CHECK_SERVER)
        return (Answer){EXIT_DONE, server};
    const Enq__ReplicatorStatus *replica = survey_replica(survey);
    return (Answer){EXIT_DONE, replica
                                   ? ctl_format(ctl, "%s, and the replica on %s is in sync", server,
                                                replica->host)
                                   : ctl_format(ctl, "%s, and replicates to its store", server)};
}

static int run_ensmon(Ctl *ctl) {
    uint64_t check = parse_number(ctl, "CHECK", ctl->operands[0], CHECK_SERVER, CHECK_REPLICATION);
    Summary summary;
    summary_take(ctl, 0, &summary);
    Health health = health_judge(ctl, &summary, OLD_LOCK_MS_DEFAULT);
    Answer answer = answer_check(ctl, &health, check);
    if (ctl->json)
        print_json(json_pack("{sb so}", "healthy", answer.code == EXIT_DONE, "message",
                             json_of_string(answer.message)));
    else
        print_line("%s: %s", answer.code == EXIT_DONE ? "OK" : "NOT OK", answer.message);
    summary_free(&summary);
    return answer.code;
}

const Command ensmon_command = {
    .name = "ensmon",
    .operands = "CHECK",
    .summary = "Check an enqueue server and its replication",
    .description =
        "CHECK is 1 for the server, or 2 for its replication too. Exits with 0 only when "
        "healthy, with 1 if a server runs but is not, and with 3 if none answers. A "
        "server does not serve without its second copy, so then check 1 fails as well. "
        "Both fail during a quarantine. Check 2 also fails while both copies are on one host.",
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
