// Sleeps between requests, so that it takes next to no CPU time from what it watches.
#include "common/base/memory.h"
#include "deploy/enqctl/frame/process.h"
#include "tests/bench/clients/clients.h"

#include <inttypes.h>
#include <stdio.h>

// A call that times out counts with its time: the wait was at least that long. A full table is an
// answer like any other.
static uint64_t time_call_us(enq_client *client, const enq_request *request) {
    uint64_t start_us = steady_us();
    enq_call call = 0;
    enq_result result = enq_start_lock(client, request, 0, &call);
    if (result == ENQ_OK)
        while ((result = enq_wait(client, call, -1)) == ENQ_PENDING)
            continue;
    if (result != ENQ_UNREACHABLE && result != ENQ_OUTCOME_UNKNOWN && result != ENQ_TABLE_FULL)
        check(result, enq_last_reply()->message);
    return steady_us() - start_us;
}

void probe_run(enq_options options) {
    enq_client *client = NULL;
    check(enq_open(&options, &client), "cannot open a client");
    check(enq_ping(client), "no server serves");
    char owner[ENQ_OWNER_SIZE];
    enq_make_owner(owner);
    enq_entry entry = {.name = "PROBE", .argument = owner};
    const enq_request requests[2] = {
        {.size = sizeof *requests, .owner = owner, .locks = &entry, .lock_count = 1},
        {.size = sizeof *requests, .owner = owner, .unlocks = &entry, .unlock_count = 1},
    };
    say_ready();
    uint64_t longest_us = 0, calls = 0;
    for (; !stop_signal(); calls++) {
        uint64_t wait_us = time_call_us(client, &requests[calls % 2]);
        longest_us = MAX_OF(longest_us, wait_us);
        sleep_ms(1);
    }
    enq_close(client, options.timeout_ms);
    printf("{\"longest_us\": %" PRIu64 ", \"calls\": %" PRIu64 "}\n", longest_us, calls);
}
