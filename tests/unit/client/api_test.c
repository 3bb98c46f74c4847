// What the library decides without a server.
#include "proto/libenq/raw.h"

#include <criterion/criterion.h>
#include <string.h>

TestSuite(api, .timeout = 60);

static enq_client *open_with_nobody_listening(void) {
    enq_client *client;
    RawOptions raw = {.socket_path = "/nonexistent/enq.sock"};
    cr_assert_eq(raw_open(NULL, &raw, &client), ENQ_OK);
    return client;
}

Test(api, results_have_the_schemas_numbers_and_names) {
    for (unsigned i = 0; i < enq__result__descriptor.n_values; i++) {
        const ProtobufCEnumValue *value = &enq__result__descriptor.values[i];
        cr_assert(!strcasecmp(enq_result_name((enq_result)value->value), value->name), "%s",
                  value->name);
    }
    cr_assert_str_eq(enq_result_name((enq_result)-1), "unknown");
}

Test(api, an_argument_is_padded_by_characters_and_left_out_fields_are_wildcards) {
    char argument[ENQ_ARGUMENT_SIZE];
    enq_field fields[] = {{"Ü", 3}, {NULL, 2}, {"", 1}, {"@*", 2}};
    cr_assert_eq(enq_make_argument(fields, 4, argument), ENQ_OK);
    cr_assert_str_eq(argument, "Ü  " ENQ_WILDCARD ENQ_WILDCARD " @*");
}

Test(api, an_argument_that_does_not_fit_is_refused) {
    char argument[ENQ_ARGUMENT_SIZE], continuations[1000] = "A";
    memset(continuations + 1, 0x80, sizeof continuations - 2);
    cr_assert_eq(enq_make_argument((enq_field[]){{"A", 1}, {"ABC", 2}}, 2, argument), ENQ_INVALID);
    cr_assert_str_eq(enq_last_reply()->message, "field 2 is longer than its 2 characters");
    cr_assert_eq(enq_make_argument((enq_field[]){{NULL, 150}}, 1, argument), ENQ_OK);
    cr_assert_eq(enq_make_argument((enq_field[]){{NULL, 150}, {"", 1}}, 2, argument), ENQ_INVALID);
    cr_assert_eq(enq_make_argument((enq_field[]){{continuations, 1}}, 1, argument), ENQ_INVALID);
}

Test(api, a_fields_text_is_never_a_wildcard) {
    char argument[ENQ_ARGUMENT_SIZE];
    cr_assert_eq(enq_make_argument(&(enq_field){"47" ENQ_WILDCARD, 4}, 1, argument), ENQ_INVALID);
    cr_assert_str_eq(enq_last_reply()->message, "field 1 contains U+FFFF, the wildcard");
}

Test(api, bad_options_are_refused_before_anything_is_dialled) {
    static const char *const bad_hosts[] = {
        ",",
        ":3200",
        "127.0.0.1:",
        "127.0.0.1:0",
        "127.0.0.1:65536",
        "127.0.0.1:32x",
        "[::1",
        "[::1]3200",
        "::1,::1,::1,::1,::1,::1,::1,::1,::1,::1,::1,::1,::1,::1,::1,::1,::1"};
    enq_client *client;
    for (size_t i = 0; i < sizeof bad_hosts / sizeof *bad_hosts; i++) {
        enq_options options = {.size = sizeof options, .hosts = bad_hosts[i]};
        cr_assert_eq(enq_open(&options, &client), ENQ_INVALID, "%s", bad_hosts[i]);
        cr_assert(!client && strstr(enq_last_reply()->message, "hosts"));
    }
    cr_assert_eq(enq_open(&(enq_options){0}, &client), ENQ_INVALID);
    cr_assert_eq(enq_open(&(enq_options){.size = sizeof(enq_options), .tls_ca = "ca.pem"}, &client),
                 ENQ_INVALID);
}

Test(api, a_newer_programs_request_works_unless_it_uses_a_newer_field) {
    enq_client *client = open_with_nobody_listening();
    struct {
        enq_request known;
        uint64_t newer;
    } request = {.known.size = sizeof request};
    cr_assert_eq(enq_lock(client, &request.known, NULL), ENQ_UNREACHABLE);
    cr_assert(strstr(enq_last_reply()->message, "/nonexistent/enq.sock: No such file"));
    request.newer = 1;
    cr_assert_eq(enq_lock(client, &request.known, NULL), ENQ_INVALID);
    enq_close(client, 0);
}

Test(api, an_unknown_mode_or_call_is_invalid) {
    enq_client *client = open_with_nobody_listening();
    enq_request request = {
        .size = sizeof request, .locks = &(enq_entry){.mode = 'Q'}, .lock_count = 1};
    cr_assert_eq(enq_lock(client, &request, NULL), ENQ_INVALID);
    cr_assert_eq(enq_wait(client, 4096, -1), ENQ_INVALID);
    enq_close(client, 0);
}

Test(api, a_saved_reply_survives_other_calls) {
    char argument[ENQ_ARGUMENT_SIZE];
    enq_make_argument(&(enq_field){"AB", 1}, 1, argument);
    const enq_reply *reply = enq_last_reply();
    void *saved = enq_save_reply();
    enq_make_argument(&(enq_field){"", 151}, 1, argument);
    enq_restore_reply(saved);
    cr_assert_str_eq(reply->message, "field 1 is longer than its 1 characters");
}
