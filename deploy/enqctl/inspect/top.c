// enqctl top
#include "deploy/enqctl/inspect/query.h"
#include "deploy/enqctl/inspect/show.h"

#include "common/base/memory.h"

static void grid_tally(Grid *grid, Enq__Tally *const *tallies, size_t count, size_t index) {
    grid_bytes(grid, index < count ? tallies[index]->key : bytes_of(NULL, 0));
    grid_cell(grid, "%s", index < count ? count_text(tallies[index]->count).text : "");
}

static void print_rankings(const Enq__Overflow *top, size_t rows_max) {
    Grid grid = {.right_aligned = 1 << 1 | 1 << 3 | 1 << 5};
    grid_row(&grid, "OWNER", "LOCKS", "USER", "LOCKS", "NAME", "LOCKS", NULL);
    size_t rows = MAX_OF(top->n_owners, MAX_OF(top->n_users, top->n_names));
    for (size_t i = 0; i < MIN_OF(rows, rows_max); i++) {
        grid_tally(&grid, top->owners, top->n_owners, i);
        grid_tally(&grid, top->users, top->n_users, i);
        grid_tally(&grid, top->names, top->n_names, i);
        grid_end_row(&grid);
    }
    grid_print(&grid);
}

static void print_contended(const Enq__Top *top) {
    print_line("%s in the last %s%s", top->n_contended ? "Most contended" : "No collisions",
               seconds_text(top->contended_span_s).text, top->n_contended ? ":" : ".");
    if (top->n_contended == 0)
        return;
    Grid grid = {.right_aligned = 1 << 2};
    grid_row(&grid, "NAME", "ARGUMENT", "COLLISIONS", NULL);
    for (size_t i = 0; i < top->n_contended; i++) {
        grid_bytes(&grid, top->contended[i]->name);
        grid_bytes(&grid, top->contended[i]->argument);
        grid_cell(&grid, "%s", count_text(top->contended[i]->collisions).text);
        grid_end_row(&grid);
    }
    grid_print(&grid);
}

static void print_top(const Enq__Top *top, size_t count) {
    if (top->holders->locks == 0) {
        print_line("No locks are held.");
    } else {
        print_line("Largest holders of %s lock%s:", count_text(top->holders->locks).text,
                   plural(top->holders->locks));
        print_rankings(top->holders, count);
    }
    putchar('\n');
    print_contended(top);
    if (top->n_overflows == 0)
        puts("\nNo overflows.");
    for (size_t i = 0; i < top->n_overflows; i++) {
        const Enq__Overflow *overflow = top->overflows[i];
        putchar('\n');
        print_line("Overflow at %s: %s for %.*s, with %s locks held",
                   time_text(overflow->at_s, "%F %T").text,
                   enq_result_name((enq_result)overflow->result),
                   BYTES_ARGS(overflow->refused_owner), count_text(overflow->locks).text);
        print_rankings(overflow, count);
    }
}

static int run_top(Ctl *ctl) {
    Enq__TopRequest request = ENQ__TOP_REQUEST__INIT;
    request.count = option_number(ctl, "--limit", 10, 1, TOP_ENTRIES_MAX);
    enq_client *client = inspect_connect(ctl);
    ctl_check(ctl, inspect_call(client, INSPECT(TOP, top, &request)));
    if (ctl->json)
        print_json_ok(json_of_top(inspect_reply()->top));
    else
        print_top(inspect_reply()->top, request.count);
    enq_close(client, ctl->timeout_ms);
    return EXIT_DONE;
}

const Command top_command = {
    .name = "top",
    .summary = "Show the largest holders, the most contended keys and past overflows",
    .description = "Ranks owners, users and lock names by the locks that they hold, and keys by "
                   "their refusals and waits in the last five to ten minutes. The last ten "
                   "overflows follow, each with who held the most at that time.",
    .options = (const Option[]){{"--limit", "N", "Entries in each ranking; default 10"}, {0}},
    .examples = (const Example[]){{"Who is filling the table?", "enqctl top"}, {0}},
    .run = run_top,
};
