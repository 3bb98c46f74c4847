// enqctl stats
#include "deploy/enqctl/inspect/show.h"
#include "deploy/enqctl/inspect/summary.h"

static json_t *json_of_activity(const Enq__Activity *activity) {
    json_t *object = json_of_message(&activity->base);
    json_object_set_new(object, "reject_rate", json_real(reject_rate(activity)));
    return object;
}

static json_t *json_of_table(const Enq__TableStats *table) {
    json_t *object =
        json_of_message(&(table ? table : &(Enq__TableStats)ENQ__TABLE_STATS__INIT)->base);
    json_object_set_new(object, "fill", table ? json_real(table_fill(table)) : json_null());
    if (!table) {
        json_object_set_new(object, "sessions", json_null());
        json_object_set_new(object, "waiters", json_null());
    }
    return object;
}

json_t *json_of_summary(Summary *summary) {
    const Enq__Stats *stats = summary->stats;
    json_t *document = json_pack("{ss sb}", "result",
                                 summary->table ? "ok"
                                 : stats        ? "not_serving"
                                                : "unreachable",
                                 "serving", summary->table != NULL);
    json_object_update_new(document, json_of_table(summary->table));
    if (!summary->table)
        json_object_set_new(document, "message",
                            json_of_bytes(bytes_of_string(summary_problem(summary))));
    if (!stats)
        return document;
    // clang-format off
    json_object_update_new(document, json_pack("{ss sI sI so so so so so so}",
        "address", summary->survey.best->address,
        "now_s", (json_int_t)stats->now_s,
        "connections", (json_int_t)stats->connections,
        "recent", json_of_activity(stats->recent),
        "last_hour", json_of_activity(stats->last_hour),
        "lifetime", json_of_activity(stats->lifetime),
        "recent_latency", json_of_message(&stats->recent_latency->base),
        "lifetime_latency", json_of_message(&stats->lifetime_latency->base),
        "counters", json_of_message(&stats->counters->base)));
    // clang-format on
    return document;
}

static void print_block(Grid *grid) {
    putchar('\n');
    grid_print(grid);
}

static void grid_level(Grid *grid, const char *name, const Enq__Level *level, uint64_t unit) {
    grid_row(grid, name, count_text(level->now / unit).text, count_text(level->peak / unit).text,
             count_text(level->max / unit).text, NULL);
}

static void print_table(const Enq__Stats *stats) {
    const Enq__TableStats *table = stats->table;
    print_line("Fill    %s (sessions %s, connections %s, waiters %s)",
               percent_text(table_fill(table)).text, count_text(table->sessions).text,
               count_text(stats->connections).text, count_text(table->waiters).text);
    const Enq__Row *oldest = table->oldest;
    if (oldest)
        print_line("Oldest  %s: %.*s %.*s, held by %.*s",
                   seconds_text(age_s(oldest->granted_at_s, stats->now_s)).text,
                   BYTES_ARGS(oldest->name), BYTES_ARGS(oldest->argument),
                   BYTES_ARGS(first_owner(oldest->owner, oldest->update_owner)));
    Grid grid = {.right_aligned = ~1U};
    grid_row(&grid, "TABLE", "NOW", "PEAK", "MAXIMUM", NULL);
    grid_level(&grid, "locks", table->locks, 1);
    grid_level(&grid, "arguments", table->arguments, 1);
    grid_level(&grid, "owners", table->owners, 1);
    grid_level(&grid, "memory (KB)", table->bytes, KIB);
    print_block(&grid);
}

static void grid_activity(Grid *grid, const char *name, const Enq__Activity *activity) {
    grid_row(grid, name, seconds_text(activity->span_ms / 1000).text,
             count_text(activity->enqueue_requests).text,
             count_text(activity->enqueue_rejects).text,
             activity->enqueue_requests ? percent_text(reject_rate(activity)).text : "-", NULL);
}

static void grid_latency(Grid *grid, const char *name, const Enq__Latency *latency) {
    grid_row(grid, name, count_text(latency->replies).text, duration_text(latency->p50_us).text,
             duration_text(latency->p90_us).text, duration_text(latency->p99_us).text,
             duration_text(latency->p999_us).text, duration_text(latency->max_us).text, NULL);
}

static void print_counters(const Enq__Counters *counters) {
    Grid grid = {.right_aligned = ~1U};
    grid_row(&grid, "COUNTER", "SINCE THE START", NULL);
    json_t *all = json_of_message(&counters->base), *value;
    const char *name;
    json_object_foreach(all, name, value) {
        grid_row(&grid, name, count_text((uint64_t)json_integer_value(value)).text, NULL);
    }
    json_decref(all);
    print_block(&grid);
}

static void print_requests(const Enq__Stats *stats) {
    Grid grid = {.right_aligned = ~1U};
    grid_row(&grid, "LOCK REQUESTS", "SPAN", "REQUESTS", "REJECTS", "REJECT RATE", NULL);
    grid_activity(&grid, "recent", stats->recent);
    grid_activity(&grid, "last hour", stats->last_hour);
    grid_activity(&grid, "lifetime", stats->lifetime);
    print_block(&grid);
    grid_row(&grid, "LATENCY", "REPLIES", "P50", "P90", "P99", "P99.9", "MAX", NULL);
    grid_latency(&grid, "recent", stats->recent_latency);
    grid_latency(&grid, "lifetime", stats->lifetime_latency);
    print_block(&grid);
    print_counters(stats->counters);
}

static void print_summary(Summary *summary) {
    if (summary->stats)
        print_line("Server  %s, up %s", summary->survey.best->address,
                   seconds_text(summary->stats->lifetime->span_ms / 1000).text);
    if (summary->table)
        print_table(summary->stats);
    else
        print_line("Locks   unavailable: %s", summary_problem(summary));
    if (summary->stats)
        print_requests(summary->stats);
}

int print_statistics(Ctl *ctl, uint32_t interval_s) {
    Summary summary;
    summary_take(ctl, interval_s, &summary);
    if (ctl->json)
        print_json(json_of_summary(&summary));
    else
        print_summary(&summary);
    ExitCode code = exit_code_of_summary(&summary);
    summary_free(&summary);
    return code;
}

static int run_stats(Ctl *ctl) {
    return print_statistics(ctl, parse_interval_s(ctl));
}

const Command stats_command = {
    .name = "stats",
    .summary = "Show the table's fill, request counters, reject rates and latency",
    .description =
        "Counters belong to a server process: after a failover they are the new "
        "primary's. While no server serves, the table's figures are unavailable (null in "
        "JSON), and the exit code is 1, or 3 if none answers.",
    .options =
        (const Option[]){
            INTERVAL_OPTION,
            {0},
        },
    .examples =
        (const Example[]){
            {"The reject rate of the last five minutes", "enqctl stats --interval 5m"},
            {0},
        },
    .run = run_stats,
};
