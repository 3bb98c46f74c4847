// Staying with one cluster, and learning its hosts.
#include "common/base/memory.h"
#include "tests/unit/client/script.h"

enum {
    C = 2 * CONNECTIONS_PER_HOST
};

static void begin(void) {
    static const char *const names[] = {"a:1", "b:1"};
    script_begin((ClientSettings){.host_count = 2, .host_names = names});
    trace_after_pass();
}

static void begin_attached(void) {
    begin();
    welcome(A, 5);
    trace_after_pass();
    take_events();
}

TestSuite(new_client, .init = begin, .fini = script_end, .timeout = 20);
TestSuite(known_hosts, .init = begin_attached, .fini = script_end, .timeout = 20);

#define HOSTS(cluster, ...)                                                                        \
    ((Enq__Detail){.hosts = &(Enq__Hosts){PROTOBUF_C_MESSAGE_INIT(&enq__hosts__descriptor),        \
                                          cluster, ARRAY_COUNT(((char *[]){__VA_ARGS__})),         \
                                          (char *[]){__VA_ARGS__}}})
#define OTHER_CLUSTER ((Enq__Detail){.other_cluster = true})

Test(new_client, follows_a_standby_to_a_host_that_it_was_not_given) {
    refuse_hello(A, HOSTS(CLUSTER_ID, "A:1", "c:1"));
    EXPECT_TRACE("host 2 is c:1, dial 4, 4<hello");
    cr_assert_eq(last_sent->hello->cluster_id, CLUSTER_ID);
    welcome(C, 1);
    cr_assert_eq(client_core_status(core).connection, C);
}

Test(new_client, takes_no_welcome_from_a_stranger_once_it_has_learned_a_host) {
    refuse_hello(A, HOSTS(CLUSTER_ID + 1, "c:1"));
    welcome(B, 1);
    cr_assert_eq(client_core_status(core).state, ENQ_CONNECTING);
}

Test(new_client, leaves_a_standby_behind_a_proxy_and_dials_the_proxy_again) {
    refuse_hello(A, HOSTS(CLUSTER_ID, "b:1"));
    pass_ms(20);
    EXPECT_TRACE("close 0, dial 0, 0<hello");
}

Test(new_client, dials_a_proxy_seldom_while_it_reaches_a_standby_directly) {
    refuse_hello(A, HOSTS(CLUSTER_ID, "b:1"));
    refuse_hello(B, HOSTS(CLUSTER_ID, "b:1"));
    pass_ms(999);
    EXPECT_TRACE("");
    pass_ms(1);
    EXPECT_TRACE("close 0, dial 0, 0<hello, 2<hello");
}

Test(known_hosts, a_new_host_is_tried_in_the_next_search) {
    deliver(A, (Enq__Reply){0}, &HOSTS(CLUSTER_ID, "malformed", "c:1"));
    EXPECT_TRACE("host 2 is malformed, host 2 is c:1");
    break_connection(A);
    EXPECT_TRACE("dial 2, 2<hello again, dial 4, 4<hello again");
}

Test(known_hosts, the_serving_server_removes_a_learned_host_but_no_given_one) {
    deliver(A, (Enq__Reply){0}, &HOSTS(CLUSTER_ID, "c:1"));
    deliver(A, (Enq__Reply){0}, &HOSTS(CLUSTER_ID, "a:1"));
    take_trace();
    break_connection(A);
    EXPECT_TRACE("dial 2, 2<hello again");
}

Test(known_hosts, a_standby_with_an_old_list_removes_nothing) {
    deliver(A, (Enq__Reply){0}, &HOSTS(CLUSTER_ID, "c:1"));
    break_connection(A);
    trace_after_pass();
    refuse_hello(B, HOSTS(CLUSTER_ID, "a:1", "b:1"));
    EXPECT_TRACE("");
}

Test(known_hosts, the_session_is_lost_only_when_every_host_is_of_another_cluster) {
    break_connection(A);
    pass_ms(2);
    refuse_hello(B, OTHER_CLUSTER);
    EXPECT_EVENTS("");
    refuse_hello(A + 1, OTHER_CLUSTER);
    EXPECT_EVENTS("lost");
}

Test(known_hosts, a_new_round_begins_only_when_the_connection_is_given_up) {
    uint64_t first = last_sent->hello->round;
    pass_ms(1500);
    start_lock("a", 0);
    pass_ms(100);
    cr_assert_eq(last_sent->hello->round, first);
    break_connection(A);
    pass_ms(2);
    cr_assert_gt(last_sent->hello->round, first);
}
