// Each connection takes some locks in one request under a new owner, then releases that owner.
#include "common/base/limits.h"
#include "common/base/memory.h"
#include "deploy/enqctl/frame/process.h"
#include "tests/bench/clients/clients.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
    const char *name;
    size_t locks;
    bool is_hot; // All connections wait for one key.
    const enq_labels *labels;
} Kind;

static const enq_labels order_labels = {
    .user = "MUELLER", .client = "100", .transaction = "VA02", .object = "EVVBAKE"};
static const Kind kinds[] = {
    {"transaction", 5, false, &order_labels},
    {"hot-key", 1, true, NULL},
    {"batch", LOCKS_PER_REQUEST_MAX, false, NULL},
};

typedef struct {
    const Kind *kind;
    bool goes_on;
    size_t busy_connections;
    uint64_t rounds;
} Traffic;

typedef struct {
    Member member;
    Traffic *traffic;
    Key key;
    char owner[OWNER_SIZE];
} Connection;

enum {
    TAG_LOCK = 1,
    TAG_RELEASE,
    WAIT_MS = 10000,
};

static void start_round(Connection *connection) {
    static char arguments[LOCKS_PER_REQUEST_MAX][UNIQUE_DIGITS + 1];
    static enq_entry entries[LOCKS_PER_REQUEST_MAX];
    const Kind *kind = connection->traffic->kind;
    owner_write(connection->owner, connection->key.serial);
    for (size_t i = 0; i < kind->locks; i++) {
        memcpy(arguments[i], connection->key.text, UNIQUE_DIGITS);
        entries[i] = (enq_entry){.name = "BENCH", .argument = kind->is_hot ? "hot" : arguments[i]};
        key_advance(&connection->key);
    }
    enq_request request = {.size = sizeof request,
                           .owner = connection->owner,
                           .locks = entries,
                           .lock_count = kind->locks,
                           .labels = kind->labels,
                           .wait_ms = kind->is_hot ? WAIT_MS : 0};
    check(enq_start_lock(connection->member.client, &request, TAG_LOCK, NULL), "cannot lock");
}

static void take_reply(Member *member, const enq_reply *reply) {
    Connection *connection = (Connection *)member;
    Traffic *traffic = connection->traffic;
    if (reply->kind != ENQ_ANSWER)
        return;
    check(reply->result, reply->message);
    if (reply->tag == TAG_LOCK) {
        check(enq_start_release(member->client, NULL, connection->owner, 0, TAG_RELEASE, NULL),
              "cannot release");
        return;
    }
    check(reply->count == traffic->kind->locks ? ENQ_OK : ENQ_NOT_HELD, "a release missed locks");
    traffic->rounds++;
    if (traffic->goes_on)
        start_round(connection);
    else
        traffic->busy_connections--;
}

// Returns the rounds a second.
static double run_for(ClientLoop *loop, Traffic *traffic, double seconds) {
    uint64_t start_us = steady_us();
    traffic->rounds = 0;
    for (Member *member = loop->members; member; member = member->next) {
        traffic->busy_connections++;
        start_round((Connection *)member);
        enq_flush(member->client);
    }
    while (traffic->busy_connections > 0) {
        traffic->goes_on = (double)(steady_us() - start_us) < seconds * 1e6 && !stop_signal();
        client_loop_turn(loop);
    }
    return (double)traffic->rounds * 1e6 / (double)(steady_us() - start_us);
}

bool traffic_run(enq_options options, const char *kind, size_t connections, double seconds) {
    Traffic traffic = {0};
    for (size_t i = 0; i < sizeof kinds / sizeof *kinds; i++)
        if (strcmp(kinds[i].name, kind) == 0)
            traffic.kind = &kinds[i];
    if (!traffic.kind || connections == 0)
        return false;
    Workload workload = {.pattern = workload_pattern("scattered"), .seed = random_number()};
    Connection *all = allocate_zeroed(connections * sizeof *all);
    ClientLoop loop;
    client_loop_open(&loop);
    for (size_t i = 0; i < connections; i++) {
        all[i] = (Connection){.member.on_reply = take_reply, .traffic = &traffic};
        key_start(&all[i].key, &workload, (uint32_t)i);
        check(client_loop_add(&loop, &all[i].member, options, (RawOptions){0}), "cannot connect");
    }
    run_for(&loop, &traffic, 0); // The handshakes are not measured.
    printf("{\"per_second\": %.1f}\n", run_for(&loop, &traffic, seconds));
    client_loop_close(&loop, options.timeout_ms);
    free(all);
    return true;
}
