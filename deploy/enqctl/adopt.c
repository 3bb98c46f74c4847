// enqctl replica adopt.
#include "deploy/enqctl/confirmed_hosts.h"
#include "deploy/enqctl/operating.h"

#include <inttypes.h>
#include <stdlib.h>

static uint64_t parse_identity(Ctl *ctl, const char *text) {
    size_t length = strlen(text);
    uint64_t identity = strtoull(text, NULL, 16);
    if (length > 16 || strspn(text, "0123456789abcdefABCDEF") != length || identity == 0)
        ctl_fail_usage(ctl, "'%s' is not a replicator's id, as enqctl status shows them", text);
    return identity;
}

static const HostStatus *find_holder(Ctl *ctl, Survey *survey) {
    if (survey->serving)
        return survey->serving;
    const HostStatus *holder = NULL;
    for (const HostStatus *host = survey->hosts; host < survey->hosts + survey->count; host++)
        if (host->status && host->status->holds_table &&
            (!holder || host->status->epoch > holder->status->epoch))
            holder = host;
    if (!survey->best)
        ctl_fail(ctl, EXIT_UNREACHABLE, "unreachable", "%s", survey_problem(survey));
    if (!holder)
        ctl_fail(ctl, EXIT_REFUSED, "refused",
                 "no server that answers holds the table, so none can fill a spare (%s)",
                 survey_problem(survey));
    return holder;
}

// A Disown cannot be taken back, so whatever can be seen to stand in the way is refused first.
static void check_before_disowning(Ctl *ctl, const Survey *survey, const HostStatus *holder,
                                   uint64_t spare, uint32_t confirmed) {
    for (size_t i = 0; i < survey->count; i++) {
        const HostStatus *host = &survey->hosts[i];
        if (!host->status && !(confirmed >> i & 1))
            ctl_fail(ctl, EXIT_REFUSED, "refused",
                     "%s cannot be asked whether it has served a later epoch (%s); if you know "
                     "that it has not, and it is down, add --vouch-for %s",
                     host->address, host->problem, host->name);
        const Enq__Record *record = host->status ? host->status->record : NULL;
        if (record && (record->epoch == 0 || host->status->may_have_forgotten) &&
            !(confirmed >> i & 1))
            ctl_fail(ctl, EXIT_REFUSED, "refused",
                     "%s has a new state directory, so it may have served a later epoch and "
                     "forgotten it; if you know that it has not, add --vouch-for %s",
                     host->address, host->name);
        if (record && record->epoch > holder->status->epoch)
            ctl_fail(ctl, EXIT_REFUSED, "refused",
                     "%s knows epoch %" PRIu64 ", later than the table on %s (epoch %" PRIu64 ")",
                     host->address, record->epoch, holder->address, holder->status->epoch);
    }
    for (size_t i = 0; i < holder->status->n_replicators; i++) {
        const Enq__ReplicatorStatus *replicator = holder->status->replicators[i];
        if (!replicator->replica && (!spare || replicator->identity == spare))
            return;
    }
    ctl_fail(ctl, EXIT_REFUSED, "refused", "%s has no %sspare; start a new enqreplicator first",
             holder->address, spare ? "such " : "");
}

static void disown(Ctl *ctl, const HostStatus *host, uint64_t epoch) {
    Enq__Disown request = ENQ__DISOWN__INIT;
    request.epoch = epoch;
    enq_client *client = ctl_observe(ctl, host);
    enq_result result = cluster_call(
        client, (Enq__ClusterRequest){.command_case = ENQ__CLUSTER_REQUEST__COMMAND_DISOWN,
                                      .disown = &request});
    if (result != ENQ_OK)
        ctl_fail(ctl, exit_code_of(result), enq_result_name(result),
                 "%s did not record the replica's death: %s", host->address, last_message(result));
    enq_close(client, 0);
}

Change adopt_spare(Ctl *ctl, const HostStatus *host, uint64_t spare, bool old_is_dead) {
    Enq__Adopt adopt = ENQ__ADOPT__INIT;
    adopt.spare = spare;
    adopt.old_is_dead = old_is_dead;
    return change_on_host(ctl, host,
                          (Enq__ClusterRequest){.command_case = ENQ__CLUSTER_REQUEST__COMMAND_ADOPT,
                                                .adopt = &adopt});
}

static int run_adopt(Ctl *ctl) {
    uint64_t spare = ctl->operand_count ? parse_identity(ctl, ctl->operands[0]) : 0;
    bool old_is_dead = option_given(ctl, "--old-is-dead");
    if (option_given(ctl, "--vouch-for") && !old_is_dead)
        ctl_fail_usage(ctl, "--vouch-for goes with --old-is-dead");
    Survey survey;
    survey_take(ctl, old_is_dead ? SURVEY_EVERY_HOST : SURVEY_UNTIL_SERVING, &survey);
    const HostStatus *holder = find_holder(ctl, &survey);
    ConfirmedHosts confirmed = parse_confirmed_hosts(ctl, &survey);
    if (old_is_dead && !holder->status->arbiter) {
        check_before_disowning(ctl, &survey, holder, spare, confirmed.surveyed);
        disown(ctl, holder, holder->status->epoch);
        for (const HostStatus *host = survey.hosts; host < survey.hosts + survey.count; host++)
            if (host != holder && host->status)
                disown(ctl, host, holder->status->epoch);
    }
    Change change = adopt_spare(ctl, holder, spare, old_is_dead);
    survey_free(&survey);
    change_check(ctl, change);
    if (ctl->json)
        print_json(json_of_change("adopted", change));
    else
        print_line("%s serves in epoch %" PRIu64 " with the replica %016" PRIx64, change.to,
                   change.epoch, change.replica);
    return EXIT_DONE;
}

const Command adopt_command = {
    .name = "replica adopt",
    .operands = "[SPARE_ID]",
    .summary = "Make a spare replicator the replica",
    .description =
        "Start the new enqreplicator first: the server fills it as a spare. Adoption then retires "
        "the old replica, and no lock is lost. Without SPARE_ID the server picks the best spare.\n"
        "A replica that is gone for good cannot retire. --old-is-dead then records the change on "
        "every server host, so name them all. It refuses if one has served a later epoch, or "
        "cannot be asked and is not named in --vouch-for.",
    .options =
        (const Option[]){
            {"--old-is-dead", NULL, "The old replica will not answer"},
            {"--vouch-for", "HOST[,...]",
             "You know that these hosts, which are down or have a new state directory, have served no "
             "later epoch. If you are wrong, locks are lost"},
            {0},
        },
    .examples =
        (const Example[]){
            {"Move the replica", "enqctl -H enq1,enq2 replica adopt"},
            {"The host of the replica and the standby has burnt down",
             "enqctl -H enq1,enq2 replica adopt --old-is-dead --vouch-for enq2"},
            {0},
        },
    .operands_max = 1,
    .run = run_adopt,
};
