#include "common/base/host_port.h"
#include "common/net/address.h"

#include <criterion/criterion.h>

TestSuite(host_port, .timeout = 60);

Test(host_port, every_form_is_split) {
    const char *cases[][3] = {
        {"enq1", "enq1", NULL}, {"enq1:7", "enq1", "7"}, {"enq1:", "enq1", ""},   {":7", "", "7"},
        {"::1", "::1", NULL},   {"[::1]", "::1", NULL},  {"[::1]:7", "::1", "7"},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        HostPort parts;
        cr_assert(host_port_split(cases[i][0], &parts), "%s", cases[i][0]);
        cr_assert_str_eq(parts.host, cases[i][1]);
        if (cases[i][2])
            cr_assert_str_eq(parts.port, cases[i][2]);
        else
            cr_assert_null(parts.port);
    }
}

Test(host_port, wrong_brackets_are_refused) {
    const char *cases[] = {"[", "[]", "[]:7", "[::1", "[::1]7", "[[::1]]"};
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++)
        cr_assert_not(host_port_split(cases[i], &(HostPort){0}), "%s", cases[i]);
}

Test(host_port, the_longest_host_fits_and_a_longer_one_is_refused) {
    char host[HOST_BYTES_MAX + 2] = {0}, text[HOST_PORT_TEXT_BYTES];
    memset(host, ':', HOST_BYTES_MAX);
    host_port_format(text, sizeof text, host, UINT16_MAX);
    HostPort parts;
    cr_assert(host_port_split(text, &parts));
    cr_assert_str_eq(parts.host, host);
    cr_assert_str_eq(parts.port, "65535");
    host[HOST_BYTES_MAX] = ':';
    cr_assert_not(host_port_split(host, &parts));
}

Test(host_port, a_name_that_only_looks_like_loopback_is_not_taken_for_it) {
    const char *near[] = {"localhost", "LocalHost", "127.0.0.1", "127.9.8.7", "::1", "[::1]"};
    const char *far[] = {"127.example.com", "localhost.example.com", "192.0.2.1", "::", ""};
    for (size_t i = 0; i < sizeof near / sizeof *near; i++)
        cr_assert(host_is_loopback(near[i]), "%s", near[i]);
    for (size_t i = 0; i < sizeof far / sizeof *far; i++)
        cr_assert_not(host_is_loopback(far[i]), "%s", far[i]);
}
