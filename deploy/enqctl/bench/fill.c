// Fills the table: for good with --fill, or for the time of a measurement.
#include "common/base/memory.h"
#include "deploy/enqctl/bench/bench.h"
#include "deploy/enqctl/frame/process.h"
#include "deploy/enqctl/inspect/summary.h"

enum {
    LOCKS_PER_OWNER_DEFAULT = 100,
    // Below the default quota, so that the benchmark causes no overflow, for itself or for others.
    HOLD_UNTIL_PERCENT = 47,
    TABLE_BYTES_PER_STEP_LOCK = 32 * KIB, // A step then takes under 3% of the table.
};

static void open_filler(const Bench *bench, ClientLoop *loop, Filler *filler) {
    filler->name = bench->name;
    filler->mode = bench->mode;
    filler_start(filler, bench->workload);
    bench_connect(bench, loop, &filler->member);
}

// How many locks to take before looking at the table again.
static uint64_t next_step(enq_client *observer, Failure *failure) {
    Enq__StatsRequest request = ENQ__STATS_REQUEST__INIT;
    enq_result result = inspect_call(observer, INSPECT(STATS, stats, &request));
    failure_note(failure, result, last_message(result));
    const Enq__TableStats *table = result == ENQ_OK ? inspect_reply()->stats->table : NULL;
    if (!table || table_fill(table) * 100 >= HOLD_UNTIL_PERCENT)
        return 0;
    return table->bytes->max / TABLE_BYTES_PER_STEP_LOCK + 1;
}

void bench_hold(const Bench *bench, ClientLoop *loop, Filler *filler, uint64_t wanted) {
    *filler = (Filler){.per_owner = HELD_LOCKS_PER_OWNER};
    if (wanted == 0)
        return;
    open_filler(bench, loop, filler);
    enq_client *observer = ctl_connect(bench->ctl, NULL);
    while (filler->sent < wanted && !filler->failure.result && !stop_signal()) {
        uint64_t step = next_step(observer, &filler->failure);
        if (step == 0)
            break;
        filler_take(filler, MIN_OF(wanted, filler->sent + step));
    }
    enq_close(observer, bench->ctl->timeout_ms);
    if (filler->sent < wanted && !filler->failure.result && !stop_signal())
        ctl_note(bench->ctl, "holding only %s locks, to leave half of the table free",
                 count_text(filler->granted).text);
}

int bench_fill(const Bench *bench) {
    Ctl *ctl = bench->ctl;
    uint64_t wanted = option_number(ctl, "--fill", 0, 0, FILL_MAX);
    Filler filler = {
        .flags = ENQ_DETACHED,
        .per_owner = option_number(ctl, "--per-owner", LOCKS_PER_OWNER_DEFAULT, 1, FILL_MAX),
        .owner = option_text(ctl, "--owner", NULL),
    };
    uint64_t start_us = steady_us();
    ClientLoop loop;
    client_loop_open(&loop);
    open_filler(bench, &loop, &filler);
    filler_take(&filler, wanted);
    uint64_t elapsed_us = steady_us() - start_us;
    client_loop_close(&loop, filler.failure.result ? 0 : ctl->timeout_ms);

    if (filler.granted < wanted) {
        failure_note(&filler.failure, ENQ_CANCELLED, "interrupted");
        enq_result result = filler.failure.result;
        ctl_fail(ctl, exit_code_of(result), enq_result_name(result), "stopped after %s locks: %s",
                 count_text(filler.granted).text, filler.failure.message);
    }
    if (ctl->json)
        print_json(json_pack("{ss sI sf}", "result", "filled", "locks", (json_int_t)filler.granted,
                             "seconds", (double)elapsed_us / 1e6));
    else
        print_line("left %s detached locks named %s, in %s", count_text(filler.granted).text,
                   bench->name, duration_text(elapsed_us).text);
    return EXIT_DONE;
}
