// enqctl why
#include "deploy/enqctl/inspect/why.h"

#include "deploy/enqctl/inspect/query.h"
#include "deploy/enqctl/inspect/rows.h"

static json_t *json_of_waits(Enq__Wait *const *waits, size_t count, uint64_t now_s) {
    json_t *list = json_array();
    for (size_t i = 0; i < count; i++) {
        const Enq__Wait *wait = waits[i];
        // clang-format off
        json_array_append_new(list, json_pack("{so so so so sI so}",
            "owner", json_of_bytes(wait->owner),
            "update_owner", json_of_bytes(wait->update_owner),
            "labels", json_of_message(&labels_or_none(wait->labels)->base),
            "lock", json_of_message(&wait->lock->base),
            "waited_s", (json_int_t)age_s(wait->since_s, now_s),
            "blocker", wait->blocker ? json_of_listed_row(wait->blocker, wait->blocker_holder, now_s)
                                     : json_null()));
        // clang-format on
    }
    return list;
}

json_t *json_of_explanation(const Enq__Explanation *why) {
    json_t *holders = json_array();
    for (size_t i = 0; i < why->n_rows; i++)
        json_array_append_new(holders,
                              json_of_listed_row(why->rows[i], why->holders[i], why->now_s));
    // clang-format off
    return json_pack("{so sI so sI so sb}",
        "holders", holders,
        "holder_count", (json_int_t)why->row_count,
        "waiters", json_of_waits(why->waiters, why->n_waiters, why->now_s),
        "waiter_count", (json_int_t)why->waiter_count,
        "chain", json_of_waits(why->chain, why->n_chain, why->now_s),
        "cut_short", why->cut_short);
    // clang-format on
}

static void print_waits(const Enq__Explanation *why, Enq__Wait *const *waits, size_t count) {
    Grid grid = {0};
    grid_row(&grid, "WAITER", "USER", "HOST", "WANTS", "MODE", "FOR", "BLOCKED BY", NULL);
    for (size_t i = 0; i < count; i++) {
        const Enq__Wait *wait = waits[i];
        const Enq__Row *blocker = wait->blocker;
        grid_bytes(&grid, first_owner(wait->owner, wait->update_owner));
        grid_bytes(&grid, labels_or_none(wait->labels)->user);
        grid_bytes(&grid, labels_or_none(wait->labels)->host);
        grid_cell(&grid, "%.*s %.*s", BYTES_ARGS(wait->lock->name),
                  BYTES_ARGS(wait->lock->argument));
        grid_cell(&grid, "%c", mode_letter(wait->lock->mode));
        grid_cell(&grid, "%s", seconds_text(age_s(wait->since_s, why->now_s)).text);
        if (blocker)
            grid_cell(&grid, "%.*s (%s), which holds %.*s %.*s in mode %c",
                      BYTES_ARGS(first_owner(blocker->owner, blocker->update_owner)),
                      holder_text(blocker, wait->blocker_holder).text, BYTES_ARGS(blocker->name),
                      BYTES_ARGS(blocker->argument), mode_letter(blocker->mode));
        else
            grid_cell(&grid, "%s", why->cut_short ? "(not known)" : "the waiters ahead of it");
        grid_end_row(&grid);
    }
    grid_print(&grid);
}

static void print_rest(uint64_t count, size_t shown) {
    if (count > shown)
        print_line("and %s more", count_text(count - shown).text);
}

static void print_explanation(const Enq__Explanation *why) {
    if (why->n_rows == 0) {
        print_line("Nobody holds it.");
    } else {
        Grid grid = {0};
        print_line("Held by:");
        grid_lock_heading(&grid);
        for (size_t i = 0; i < why->n_rows; i++)
            grid_lock_row(&grid, why->rows[i], why->holders[i], why->now_s);
        grid_print(&grid);
        print_rest(why->row_count, why->n_rows);
        putchar('\n');
    }
    print_line(why->n_waiters ? "Waiting for it, in order:" : "Nobody waits for it.");
    if (why->n_waiters > 0)
        print_waits(why, why->waiters, why->n_waiters);
    print_rest(why->waiter_count, why->n_waiters);
    if (why->n_chain > 0) {
        puts("\nThe holders are blocked in turn:");
        print_waits(why, why->chain, why->n_chain);
    }
    if (why->cut_short)
        puts("\nThere is more than one report can hold; the counts are lower bounds.");
}

static int run_why(Ctl *ctl) {
    Enq__WhyRequest request = ENQ__WHY_REQUEST__INIT;
    request.name = bytes_of_string(ctl->operands[0]);
    request.argument = bytes_of_string(parse_argument(ctl, ctl->operands[1]));
    enq_client *client = inspect_connect(ctl);
    ctl_check(ctl, inspect_call(client, INSPECT(WHY, why, &request)));
    if (ctl->json)
        print_json_ok(json_of_explanation(inspect_reply()->why));
    else
        print_explanation(inspect_reply()->why);
    enq_close(client, ctl->timeout_ms);
    return EXIT_DONE;
}

const Command why_command = {
    .name = "why",
    .operands = "NAME ARG",
    .summary = "Show who holds a lock, who waits for it, and who blocks whom",
    .description = "Shows every lock that overlaps NAME ARG, generic ones included, and the queue "
                   "for it. If a holder waits for another lock itself, the chain is followed to "
                   "the holder at its end: that is the one to look at.",
    .options = (const Option[]){{"--generic", NULL, "Each @ in ARG is a wildcard"}, {0}},
    .examples = (const Example[]){{"Why is this order locked?", "enqctl why VBAK 0000004711"}, {0}},
    .operands_min = 2,
    .operands_max = 2,
    .takes_pairs = true,
    .run = run_why,
};
