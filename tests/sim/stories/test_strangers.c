// A host joins with the state directory of another cluster, which is at a higher epoch.
#include "tests/sim/stories/story.h"
#include "tests/sim/world/chance.h"

TestSuite(strangers, .timeout = 120);

typedef struct {
    MemoryDisk *of_server, *of_replica;
} Directories;

static Directories left_by_another_cluster(Deployment deployment) {
    given_hosts(deployment, 2);
    any_below(2); // So that it draws other ids than the story's own cluster.
    start_a_pair();
    for (int takeover = 0; takeover < 4; takeover++) {
        crash_and_restart(&cluster.servers[serving_host()].process);
        EXPECT_WITHIN(LONG_US, !nothing_serves());
    }
    run_for(TIMEOUT_US);
    process_kill(SERVER(A));
    EXPECT_WITHIN(LONG_US, serving_host() == HOST_B);
    stop_cleanly(SERVER(B));
    stop_cleanly(REPLICATOR(C));
    Directories left = {memory_disk_copy(cluster.servers[HOST_B].disk),
                        memory_disk_copy(cluster.replicators[HOST_C].disk)};
    simulation_end();
    return left;
}

static void start_with(Daemon *daemon, MemoryDisk *directory) {
    daemon_wipe(daemon);
    memory_disk_free(daemon->disk);
    daemon->disk = directory;
    process_start(&daemon->process);
}

static void a_stranger_displaces_nothing(Deployment deployment) {
    Directories left = left_by_another_cluster(deployment);
    Owner *held = given_a_serving_pair(deployment, 3);
    start_with(&cluster.servers[HOST_B], left.of_server);
    start_with(&cluster.replicators[HOST_B], left.of_replica);
    EXPECT_FOR(LONG_US, serving_host() == HOST_A && is_replica(REPLICATOR(C)));
    EXPECT(strstr(status_of(HOST_A)->failover_verdict, "another cluster"));
    EXPECT(!status_of(HOST_B)->serving);

    process_kill(SERVER(A));
    EXPECT_WITHIN(LONG_US, serving_host() == HOST_C);
    EXPECT(is_held(held));

    start_with(&cluster.servers[HOST_B], memory_disk_new());
    start_with(&cluster.replicators[HOST_B], memory_disk_new());
    run_for(LONG_US);
    EXPECT(status_of(HOST_C)->failover_safe);
    process_kill(SERVER(C));
    EXPECT(is_held(held));
}

STORY(strangers, a_pair_keeps_its_table) {
    a_stranger_displaces_nothing(DEPLOYMENT_PAIR);
}

STORY(strangers, a_cluster_with_etcd_keeps_its_table) {
    a_stranger_displaces_nothing(DEPLOYMENT_ETCD);
}

STORY(strangers, a_stopping_replica_expects_no_relief_from_one) {
    Directories left = left_by_another_cluster(DEPLOYMENT_PAIR);
    memory_disk_free(left.of_replica);
    given_a_serving_pair(DEPLOYMENT_PAIR, 2);
    given_a_spare(REPLICATOR(A));
    start_with(&cluster.servers[HOST_B], left.of_server);
    process_kill(SERVER(A));
    run_for(TIMEOUT_US);
    process_stop(REPLICATOR(C));
    EXPECT_WITHIN(TIMEOUT_US, !process_is_alive(REPLICATOR(C)));
}
