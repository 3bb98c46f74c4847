// Host lists. Nothing is dialled.
#include "proto/libenq/hosts.h"

#include <criterion/criterion.h>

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
        name_refresh(&endpoints[i].name);
        cr_assert_eq(endpoints[i].name.addresses.count, 1);
        cr_assert_null(endpoints[i].name.lookup);
    }
}

Test(hosts, a_name_is_looked_up_only_in_the_background) {
    cr_assert_null(hosts_parse("localhost", 3200, 0, &endpoints, &count));
    cr_assert_eq(endpoints->name.addresses.count, 0);
    cr_assert(name_await(&endpoints->name, 50000));
    Address loopback;
    cr_assert(address_parse("127.0.0.1", 3200, &loopback));
    cr_assert_lt(addresses_find(&endpoints->name.addresses, &loopback),
                 endpoints->name.addresses.count);
}
