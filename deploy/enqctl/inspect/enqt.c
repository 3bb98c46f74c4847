// enqt: the test operations of SAP's tool of that name.
#include "common/base/memory.h"
#include "deploy/enqctl/frame/process.h"
#include "deploy/enqctl/inspect/show.h"
#include "deploy/enqctl/inspect/summary.h"

#include <inttypes.h>
#include <unistd.h>

#define TEST_NAME "ENQT_TEST"
#define TEST_OWNER "enqt"

enum {
    TEST_LOCKS_MAX = 100000000
};

// Locks or unlocks the test locks `first` + 1 to `first` + `count`; returns how many it changed.
static size_t change_batch(Ctl *ctl, enq_client *client, bool locks, uint64_t first, size_t count) {
    char arguments[LOCKS_PER_REQUEST_MAX][sizeof "18446744073709551615"];
    enq_entry entries[LOCKS_PER_REQUEST_MAX];
    for (size_t i = 0; i < count; i++) {
        snprintf(arguments[i], sizeof arguments[i], "%09" PRIu64, first + i + 1);
        entries[i] = (enq_entry){.name = TEST_NAME, .argument = arguments[i]};
    }
    enq_request request = {.size = sizeof request, .owner = TEST_OWNER, .flags = ENQ_DETACHED};
    *(locks ? &request.locks : &request.unlocks) = entries;
    *(locks ? &request.lock_count : &request.unlock_count) = count;
    enq_result result = enq_lock(client, &request, NULL);
    if (result != ENQ_OK)
        ctl_fail(ctl, exit_code_of(result), enq_result_name(result), "after %s locks: %s",
                 count_text(first).text, last_message(result));
    return count - enq_last_reply()->not_held_count;
}

static int change_test_locks(Ctl *ctl, bool locks) {
    uint64_t count = parse_number(ctl, "N", ctl->operands[1], 1, TEST_LOCKS_MAX), changed = 0;
    enq_client *client = ctl_connect_by_hand(ctl, false);
    for (uint64_t done = 0; done < count; done += LOCKS_PER_REQUEST_MAX)
        changed +=
            change_batch(ctl, client, locks, done, MIN_OF(count - done, LOCKS_PER_REQUEST_MAX));
    if (ctl->json)
        print_json_ok(json_pack("{sI}", "count", (json_int_t)changed));
    else
        print_line("%s %" PRIu64 " test lock%s", locks ? "set" : "released", changed,
                   plural(changed));
    enq_close(client, ctl->timeout_ms);
    return EXIT_DONE;
}

static int set_test_locks(Ctl *ctl) {
    return change_test_locks(ctl, true);
}

static int release_test_locks(Ctl *ctl) {
    return change_test_locks(ctl, false);
}

// Opens *client once this host has a replicator.
static bool count_on_this_host(Ctl *ctl, enq_client **client, uint64_t *count) {
    if (!*client && access(ctl->config->state_dir, X_OK) == 0)
        *client = ctl_observe_replica(ctl);
    Enq__ListRequest request = ENQ__LIST_REQUEST__INIT;
    request.limit = 1;
    bool known = *client && inspect_call(*client, INSPECT(LIST, list, &request)) == ENQ_OK;
    *count = known ? inspect_reply()->list->locks : 0;
    return known;
}

static bool count_by_server(const Ctl *ctl, uint64_t *count) {
    Survey survey;
    survey_take(ctl, SURVEY_UNTIL_SERVING, &survey);
    const Enq__ReplicatorStatus *replica = survey_replica(&survey);
    bool known = survey.serving && replica && replica->has_copy;
    *count = known ? replica->locks : 0;
    survey_free(&survey);
    return known;
}

static int watch_replica(Ctl *ctl) {
    uint64_t interval_ms = parse_duration_ms(ctl, "INTERVAL", ctl->operands[1], WAIT_MS_MAX);
    parse_number(ctl, "the operand after INTERVAL", ctl->operands[2], 1, 1);
    uint64_t left = parse_number(ctl, "COUNT", ctl->operands[3], 1, UINT32_MAX);
    enq_client *local = NULL;
    bool known;
    for (;; sleep_ms(interval_ms)) {
        uint64_t count;
        known = count_on_this_host(ctl, &local, &count) || count_by_server(ctl, &count);
        if (ctl->json)
            print_json(
                json_pack("{so}", "locks", known ? json_integer((json_int_t)count) : json_null()));
        else if (known)
            print_line("Locks in the replica: %" PRIu64, count);
        else
            print_line("Locks in the replica: unavailable");
        if (fflush(stdout) != 0 || --left == 0)
            break;
    }
    if (local)
        enq_close(local, 0);
    return known ? EXIT_DONE : EXIT_UNREACHABLE;
}

static int show_statistics(Ctl *ctl) {
    return print_statistics(ctl, 0);
}

static int show_table_id(Ctl *ctl) {
    Survey survey;
    survey_take(ctl, SURVEY_UNTIL_SERVING, &survey);
    if (!survey.serving)
        ctl_fail(ctl, exit_code_of_survey(&survey), survey.best ? "not_serving" : "unreachable",
                 "%s", survey_problem(&survey));
    uint64_t table_id = survey.serving->status->table_id;
    if (ctl->json)
        print_json_ok(json_pack("{so}", "table_id", json_of_id(table_id)));
    else
        print_line("Table id: %016" PRIx64, table_id);
    survey_free(&survey);
    return EXIT_DONE;
}

static int run_enqt(Ctl *ctl) {
    static const struct {
        const char *number, *operands;
        size_t operand_count;
        int (*run)(Ctl *ctl);
    } operations[] = {
        {"11", "N", 1, set_test_locks},
        {"12", "N", 1, release_test_locks},
        {"20", "INTERVAL 1 COUNT", 3, watch_replica},
        {"31", "no operands", 0, show_statistics},
        {"97", "no operands", 0, show_table_id},
    };
    for (size_t i = 0; i < ARRAY_COUNT(operations); i++) {
        if (strcmp(operations[i].number, ctl->operands[0]) != 0)
            continue;
        if (ctl->operand_count != 1 + operations[i].operand_count)
            ctl_fail_usage(ctl, "operation %s takes %s", ctl->operands[0], operations[i].operands);
        return operations[i].run(ctl);
    }
    ctl_fail_usage(ctl, "the operations are 11, 12, 20, 31 and 97, not '%s'", ctl->operands[0]);
}

const Command enqt_command = {
    .name = "enqt",
    .operands = "OPERATION [OPERAND ...]",
    .summary = "Set test locks, and watch the replica",
    .description =
        "11 N sets N test locks, named " TEST_NAME ", for the detached owner " TEST_OWNER "."
        "\n12 N releases them."
        "\n20 INTERVAL 1 COUNT prints the replica's number of locks COUNT times, INTERVAL seconds "
        "apart. It asks the replicator on this host, which needs no server, or else the server. "
        "A number that is not known shows as unavailable."
        "\n31 prints the statistics."
        "\n97 prints the table's id.",
    .examples =
        (const Example[]){
            {"Set 100 locks before a failover test", "enqt pf=/etc/enq/server.pfl 11 100"},
            {"Watch them for a minute", "enqt pf=/etc/enq/replicator.pfl 20 1 1 60"},
            {0},
        },
    .operands_min = 1,
    .operands_max = 4,
    .run = run_enqt,
};
