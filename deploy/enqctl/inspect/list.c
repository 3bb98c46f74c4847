// enqctl list
#include "deploy/enqctl/inspect/list_file.h"
#include "deploy/enqctl/inspect/query.h"
#include "deploy/enqctl/inspect/rows.h"

typedef struct {
    RowWriter writer;
    bool only_counts;
    uint64_t count, limit;
    bool cut_short;
    uint64_t table_id;
} Listing;

static bool print_page(void *context, const Enq__ListPage *page) {
    Listing *listing = context;
    listing->table_id = page->table_id;
    for (size_t i = 0; i < page->n_rows; i++, listing->count++) {
        listing->cut_short = listing->count == listing->limit;
        if (listing->cut_short)
            return false;
        if (!listing->only_counts)
            rows_add(&listing->writer, page->rows[i], page->holders[i], page->now_s);
    }
    return !ferror(stdout);
}

static RowFormat parse_format(Ctl *ctl) {
    bool csv = option_given(ctl, "--csv");
    if (csv && (ctl->json || option_given(ctl, "--count")))
        ctl_fail_usage(ctl, "--csv goes with neither --json nor --count");
    return csv ? ROWS_AS_CSV : ctl->json ? ROWS_AS_JSON : ROWS_AS_TABLE;
}

static json_t *json_of_ending(const Listing *listing, enq_result result, const char *problem) {
    return json_pack("{ss so* sb sI so}", "result", enq_result_name(result), "message",
                     problem ? json_of_bytes(bytes_of_string(problem)) : NULL, "complete",
                     !problem && !listing->cut_short, "count", (json_int_t)listing->count,
                     "table_id", json_of_id(listing->table_id));
}

static void print_ending(Ctl *ctl, Listing *listing, enq_result result, const char *problem) {
    if (listing->only_counts) {
        if (ctl->json)
            print_json(json_of_ending(listing, result, problem));
        else
            printf("%llu\n", (unsigned long long)listing->count);
        return;
    }
    rows_end(&listing->writer);
    if (ctl->json)
        rows_close_json(json_of_ending(listing, result, problem));
    if (problem)
        ctl_note(ctl, "the list is incomplete: %s", problem);
    else if (listing->writer.format == ROWS_AS_TABLE)
        print_line("%s lock%s%s", count_text(listing->count).text, plural(listing->count),
                   listing->cut_short ? ", and more beyond --limit" : "");
}

static int run_list(Ctl *ctl) {
    Enq__Filter *filter = parse_filter(ctl);
    Listing listing = {
        .writer.format = parse_format(ctl),
        .only_counts = option_given(ctl, "--count"),
        .limit = option_number(ctl, "--limit", UINT64_MAX, 1, UINT32_MAX),
    };
    if (option_given(ctl, "--file")) {
        if (option_given(ctl, "--replica"))
            ctl_fail_usage(ctl, "--file and --replica exclude each other");
        list_backup_file(ctl, option_text(ctl, "--file", ""), filter, print_page, &listing);
        print_ending(ctl, &listing, ENQ_OK, NULL);
        return EXIT_DONE;
    }
    enq_client *client =
        option_given(ctl, "--replica") ? ctl_observe_replica(ctl) : inspect_connect(ctl);
    enq_result result;
    const char *problem = list_pages(client, filter, print_page, &listing, &result);
    // An empty list or a count would look like an answer.
    if (problem && listing.writer.count == 0)
        ctl_fail(ctl, exit_code_of(result), enq_result_name(result), "%s", problem);
    print_ending(ctl, &listing, result, problem);
    enq_close(client, ctl->timeout_ms);
    return exit_code_of(result);
}

const Command list_command = {
    .name = "list",
    .operands = "[NAME [ARG]]",
    .summary = "List locks, and whether their holders are alive",
    .description =
        "Prints the locks that match every filter, in no particular order. A wildcard shows as @."
        "\nA holder is alive if its session is connected and heartbeats; silent if it is not, and "
        "then expires with its lease; detached if it has no session; and handed_over if an update "
        "task is to release it. An owner with a time to live shows when it expires.",
    .options =
        (const Option[]){
            ROW_FILTER_OPTIONS,
            {"--csv", NULL, "Print CSV. A ' is put before text that a spreadsheet would run"},
            {"--count", NULL, "Print only how many match"},
            {"--limit", "N", "Stop after N locks"},
            {"--replica", NULL,
             "Read the copy of the replicator on this host, through the socket in enq/state_dir; "
             "no server needs to run"},
            {"--file", "PATH", "Read a backup file, such as one that a recovery has kept"},
            {0},
        },
    .examples =
        (const Example[]){
            {"The locks on one table's keys that start with 100", "enqctl list VBAK '100*'"},
            {"Candidates for cleaning up", "enqctl list --orphan --older-than 1h"},
            {"What a failover would restore", "enqctl pf=replicator.pfl list --replica --csv"},
            {0},
        },
    .operands_max = 2,
    .run = run_list,
};
