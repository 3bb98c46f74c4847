// The record's text, and what is made of etcd's replies.
#include "common/base/memory.h"
#include "enqserver/arbiter/etcd_txn.h"
#include "enqserver/arbiter/record_text.h"

#include <criterion/criterion.h>

TestSuite(record_text, .timeout = 30);
TestSuite(etcd_txn, .timeout = 30);

Test(record_text, it_reads_back_what_it_prints) {
    Record record = {0xc0ffee, UINT64_MAX, 0}, read;
    char host[HOST_BYTES_MAX + 1];
    RecordText line = record_text_print(record, "node<2> $x");
    cr_assert_str_eq(line.text, "table=0000000000c0ffee epoch=18446744073709551615 "
                                "replica=0000000000000000 host=node_2___x");
    cr_assert(record_text_parse(bytes_of_string(line.text), &read, host));
    cr_assert(record_equal(read, record));
    cr_assert_str_eq(host, "node_2___x");
}

Test(record_text, it_reads_nothing_else) {
    const char *texts[] = {
        "",
        "table=0000000000000001 epoch=0 replica=0000000000000003",
        "table=0000000000000001 epoch=-2 replica=0000000000000003",
        "table=0000000000000001 epoch=99999999999999999999 replica=0000000000000003",
        "table=0000000000000001 epoch=2 replica=000000000000000",
        "table=0000000000000001 epoch=2 replica=0000000000000003\n",
        "table=0000000000000001 epoch=2",
    };
    Record read;
    for (size_t index = 0; index < ARRAY_COUNT(texts); index++)
        cr_assert_not(record_text_parse(bytes_of_string(texts[index]), &read, NULL), "%zu", index);
}

#define REPLY_WITH(range)                                                                          \
    "{\"header\":{\"cluster_id\":\"42\"},\"responses\":[{\"response_range\":{" range "}}]}"

static EtcdAnswer answer_to(long status, const char *body) {
    return etcd_txn_answer(status, bytes_of_string(body));
}

Test(etcd_txn, a_reply_gives_the_record_or_its_absence) {
    EtcdAnswer answer = answer_to(
        200, REPLY_WITH("\"kvs\":[{\"value\":\"dGFibGU9MDAwMDAwMDAwMDAwMDAwMSBlcG9jaD0yIHJlcGxpY2E9"
                        "MDAwMDAwMDAwMDAwMDAwMw==\"}]"));
    cr_assert_str_empty(answer.problem);
    cr_assert(record_equal(answer.record, (Record){1, 2, 3}));
    cr_assert_eq(answer.cluster_id, 42);
    answer = answer_to(200, REPLY_WITH(""));
    cr_assert_str_empty(answer.problem);
    cr_assert_eq(answer.record.epoch, 0);
}

Test(etcd_txn, nothing_else_passes_for_an_absent_record) {
    const char *bodies[] = {
        "",
        "{}",
        "<html>\033[2J</html>",
        "{\"header\":{\"cluster_id\":\"42\"},\"responses\":[]}",
        REPLY_WITH("\"kvs\":[{}]"),
        REPLY_WITH("\"kvs\":7"),
        REPLY_WITH("\"kvs\":[{\"value\":\"!\"}]"),
        REPLY_WITH("\"kvs\":[{\"value\":\"aGVsbG8=\"}]"),
    };
    for (size_t index = 0; index < ARRAY_COUNT(bodies); index++) {
        EtcdAnswer answer = answer_to(200, bodies[index]);
        cr_assert_str_not_empty(answer.problem, "%zu", index);
        cr_assert_null(strchr(answer.problem, '\033'));
    }
    EtcdAnswer answer = answer_to(503, "{\"message\":\"no leader\"}");
    cr_assert_str_eq(answer.problem, "HTTP status 503: no leader");
    cr_assert_eq(answer.cluster_id, 0);
}
