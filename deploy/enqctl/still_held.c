// enqctl renew and check: both say whether a grant still holds.
#include "deploy/enqctl/locking.h"

#include <inttypes.h>

static uint64_t parse_token(Ctl *ctl) {
    return option_number(ctl, "--token", 0, 1, INT64_MAX);
}

static int run_renew(Ctl *ctl) {
    const char *owner = owner_option(ctl, "--owner", true);
    uint32_t ttl_ms = parse_ttl_ms(ctl);
    uint64_t token = parse_token(ctl);
    enq_client *client = ctl_connect_by_hand(ctl, false);
    enq_result result = enq_renew(client, owner, ttl_ms, token);
    uint32_t time_left_ms = enq_last_reply()->time_left_ms;
    if (result != ENQ_OK)
        return close_client(ctl, client, report_refusal(ctl, &(enq_request){0}, result));
    if (ctl->json)
        print_json(
            json_pack("{ss sI}", "result", "renewed", "time_left_ms", (json_int_t)time_left_ms));
    else
        print_line("renewed, expires in %s", time_left_text(time_left_ms).text);
    return close_client(ctl, client, EXIT_DONE);
}

static int run_check(Ctl *ctl) {
    uint64_t token = parse_token(ctl);
    if (!token)
        ctl_fail_usage(ctl, "check needs --token N");
    const char *name = ctl->operands[0], *argument = parse_argument(ctl, ctl->operands[1]);
    enq_client *client = ctl_connect(ctl, NULL);
    enq_result result = enq_check_token(client, name, argument, token);
    if (result == ENQ_NOT_HELD) {
        enq_close(client, 0);
        ctl_fail(ctl, EXIT_REFUSED, "not_held", "not_held: token %" PRIu64 " does not hold %s %s",
                 token, name, argument);
    }
    ctl_check(ctl, result);
    if (ctl->json)
        print_json(json_pack("{ss}", "result", "held"));
    else
        print_line("held");
    return close_client(ctl, client, EXIT_DONE);
}

const Command renew_command = {
    .name = "renew",
    .summary = "Give an owner with a time to live more time",
    .description = "The time counts from now, and a renewal never takes time away. Exits with 1 if "
                   "the owner has ended or an operator has deleted one of its locks: someone else "
                   "may then have changed what they protected.",
    .options =
        (const Option[]){
            {"--owner", "ID", "The owner; required"},
            {"--ttl", "DURATION", "From 1s to 7d; default what the owner last asked for"},
            {"--token", "N", "Also fail if the owner has ended since this grant, and locked again"},
            {0},
        },
    .examples =
        (const Example[]){{"The user is still editing", "enqctl renew --owner edit-17"}, {0}},
    .run = run_renew,
};

const Command check_command = {
    .name = "check",
    .operands = "NAME ARG",
    .summary = "Ask whether a fencing token still holds a lock",
    .description = "Exits with 0 if it does, and with 1 if it does not. It renews nothing.",
    .options =
        (const Option[]){
            {"--token", "N", "The token of the grant; required"},
            {"--generic", NULL, "Each @ in ARG is a wildcard"},
            {0},
        },
    .examples = (const Example[]){{"In a job under enqctl run, before its last step",
                                   "enqctl check JOB nightly --token $ENQ_TOKEN"},
                                  {0}},
    .operands_min = 2,
    .operands_max = 2,
    .takes_pairs = true,
    .run = run_check,
};
