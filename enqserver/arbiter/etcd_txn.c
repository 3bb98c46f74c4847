#include "enqserver/arbiter/etcd_txn.h"

#include "common/base/memory.h"
#include "common/base/text.h"
#include "enqserver/arbiter/record_text.h"

#include <jansson.h>
#include <openssl/evp.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    HTTP_OK = 200,
    DETAIL_BYTES_MAX = 200,
};

static json_t *base64_of(const char *text) {
    size_t len = strlen(text);
    char *encoded = allocate_zeroed(EVP_ENCODE_LENGTH(len));
    EVP_EncodeBlock((uint8_t *)encoded, (const uint8_t *)text, (int)len);
    json_t *string = json_string(encoded);
    free(encoded);
    return string;
}

static json_t *value_of(Record record) {
    return base64_of(record_text_print(record, NULL).text);
}

static json_t *range_of(const char *key) {
    return json_pack("{s:{s:o}}", "request_range", "key", base64_of(key));
}

static char *body_of(json_t *txn) {
    char *body = json_dumps(txn, JSON_COMPACT);
    REQUIRE(body != NULL);
    json_decref(txn);
    return body;
}

char *etcd_txn_read(const char *key) {
    return body_of(json_pack("{s:[o]}", "success", range_of(key)));
}

static json_t *comparison_with(const char *key, Record expected) {
    bool exists = expected.epoch != 0;
    return json_pack("{s:o, s:s, s:s, s:o}", "key", base64_of(key), "result", "EQUAL", "target",
                     exists ? "VALUE" : "CREATE", exists ? "value" : "create_revision",
                     exists ? value_of(expected) : json_string("0"));
}

char *etcd_txn_swap(const char *key, Record expected, Record wanted) {
    json_t *put = json_pack("{s:{s:o, s:o}}", "request_put", "key", base64_of(key), "value",
                            value_of(wanted));
    return body_of(json_pack("{s:[o], s:[o, o], s:[o]}", "compare", comparison_with(key, expected),
                             "success", put, range_of(key), "failure", range_of(key)));
}

EtcdAnswer etcd_problem(const char *subject, Bytes detail) {
    EtcdAnswer answer = {0};
    Buffer printable = {0};
    text_append_printable(&printable, bytes_of(detail.data, MIN_OF(detail.len, DETAIL_BYTES_MAX)));
    buffer_append(&printable, "", 1);
    snprintf(answer.problem, sizeof answer.problem, "%s: %s", subject, (char *)printable.data);
    buffer_free(&printable);
    return answer;
}

static EtcdAnswer answer_of_value(const json_t *value) {
    const char *encoded = json_is_string(value) ? json_string_value(value) : "";
    char *text = allocate_zeroed(strlen(encoded) + 1);
    EVP_DecodeBlock((uint8_t *)text, (const uint8_t *)encoded, (int)strlen(encoded));
    EtcdAnswer answer = {0};
    // A swap compares bytes, so another spelling of a record could never be replaced.
    bool parsed = record_text_parse(bytes_of_string(text), &answer.record, NULL);
    json_t *exact = value_of(answer.record);
    if (!parsed || !json_equal(exact, value))
        answer = etcd_problem("the key's value is not a record", bytes_of_string(text));
    json_decref(exact);
    free(text);
    return answer;
}

static EtcdAnswer answer_of_reply(const json_t *reply, Bytes body) {
    const json_t *responses = json_object_get(reply, "responses");
    const json_t *last = json_array_get(responses, json_array_size(responses) - 1);
    const json_t *range = json_object_get(last, "response_range");
    const char *cluster_id =
        json_string_value(json_object_get(json_object_get(reply, "header"), "cluster_id"));
    if (!json_is_object(range) || !cluster_id)
        return etcd_problem("this is not etcd's reply to a transaction", body);
    const json_t *pairs = json_object_get(range, "kvs");
    EtcdAnswer answer = {0};
    if (pairs)
        answer = answer_of_value(json_object_get(json_array_get(pairs, 0), "value"));
    answer.cluster_id = strtoull(cluster_id, NULL, 10);
    return answer;
}

EtcdAnswer etcd_txn_answer(long http_status, Bytes body) {
    json_t *reply = json_loadb((const char *)body.data, body.len, 0, NULL);
    const char *message = json_string_value(json_object_get(reply, "message"));
    char status[32];
    snprintf(status, sizeof status, "HTTP status %ld", http_status);
    EtcdAnswer answer = http_status == HTTP_OK
                            ? answer_of_reply(reply, body)
                            : etcd_problem(status, message ? bytes_of_string(message) : body);
    json_decref(reply);
    return answer;
}
