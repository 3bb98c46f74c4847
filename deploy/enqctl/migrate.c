// enqctl migrate.
#include "deploy/enqctl/frame/connect.h"

static void print_next_steps(const HostStatus *holder) {
    if (holder->status->store)
        print_line("%s serves until it stops cleanly, and then parks the table.", holder->name);
    else
        print_line("The table is parked on %s, and nothing is served.", holder->name);
    print_line("1. Stop the server on %s, and then every other daemon.", holder->name);
    print_line("2. Give every host the settings of the new deployment.");
    print_line("3. Start the daemons on %s. Once it serves, start those on the other hosts.",
               holder->name);
    print_line("To call the move off, restart the server on %s with its old settings.",
               holder->name);
}

static int run_migrate(Ctl *ctl) {
    if (!option_given(ctl, "--pause-service"))
        ctl_fail_usage(ctl, "migrate pauses service until the daemons have restarted, so it needs "
                            "--pause-service; see enqctl migrate --help");
    Survey survey;
    survey_take(ctl, SURVEY_BRIEFLY, &survey);
    const char *strangers = survey_strangers(&survey);
    if (strangers)
        ctl_fail(ctl, EXIT_REFUSED, "refused", "%s", strangers);
    survey_free(&survey);
    if (!survey_await_serving(ctl, 0, ctl->timeout_ms, &survey))
        ctl_fail(ctl, exit_code_of_survey(&survey), enq_result_name(survey_result(&survey)), "%s",
                 survey_problem(&survey));
    const HostStatus *holder = survey.serving;
    enq_client *client = ctl_observe(ctl, holder);
    Enq__Park park = ENQ__PARK__INIT;
    ctl_check(ctl, cluster_call(client, (Enq__ClusterRequest){
                                            .command_case = ENQ__CLUSTER_REQUEST__COMMAND_PARK,
                                            .park = &park}));
    enq_close(client, 0);
    if (ctl->json)
        print_json(json_pack("{ss so so}", "result", holder->status->store ? "ok" : "parked",
                             "address", json_of_string(holder->address), "table_id",
                             json_of_id(holder->status->table_id)));
    else
        print_next_steps(holder);
    survey_free(&survey);
    return EXIT_DONE;
}

const Command migrate_command = {
    .name = "migrate",
    .summary = "Begin to move the table to another deployment",
    .description =
        "Parks the table on the serving host, so that the old deployment can never serve it again. "
        "A store is parked when its server next stops cleanly. Then stop every daemon, change "
        "enq/replication or enq/arbiter on every host, and start that host first. Every lock and "
        "session is kept.\n"
        "To choose the host, run enqctl switchover first.",
    .options = (const Option[]){{"--pause-service", NULL, "Required"}, {0}},
    .examples =
        (const Example[]){
            {"Before a pair gets etcd", "enqctl -H enq1,enq2 migrate --pause-service"}, {0}},
    .run = run_migrate,
};
