// Host lists. Nothing is dialled.
#include "proto/libenq/hosts.h"

#include <criterion/criterion.h>
#include <unistd.h>

static Endpoint *endpoints;
static unsigned count;

static void free_hosts(void) {
    hosts_free(endpoints, count);
}

TestSuite(hosts, .fini = free_hosts, .timeout = 60);

Test(hosts, a_list_may_mix_ports_families_and_blanks) {
    cr_assert_null(
        hosts_parse(" 127.0.0.2, 127.0.0.3:7,::1 ,[::1]:8,\r\n", 3201, 0, &endpoints, &count));
    cr_assert_eq(count, 4);
    const char *labels[] = {"127.0.0.2:3201", "127.0.0.3:7", "[::1]:3201", "[::1]:8"};
    for (unsigned i = 0; i < count; i++) {
        cr_assert_str_eq(endpoints[i].label, labels[i]);
        cr_assert_eq(endpoint_refresh(&endpoints[i], UINT32_MAX), 1);
        cr_assert_null(endpoints[i].lookup);
    }
}

Test(hosts, a_name_is_looked_up_again_in_the_background) {
    cr_assert_null(hosts_parse("localhost", 3200, 0, &endpoints, &count));
    const struct addrinfo *first = endpoints->addresses;
    while (endpoints->addresses == first) {
        cr_assert_gt(endpoint_refresh(endpoints, UINT32_MAX), 0);
        usleep(1000);
    }
    cr_assert_null(endpoints->lookup);
}
