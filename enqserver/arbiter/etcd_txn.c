#include "enqserver/arbiter/etcd_txn.h"

#include "common/base/memory.h"
#include "common/base/text.h"
#include "enqserver/arbiter/record_text.h"

#include <jansson.h>
#include <openssl/evp.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    DETAIL_BYTES_MAX = 200
};

// etcd's words for the refusals that an operator can mend. Their codes differ between versions.
static const struct {
    const char *words, *cause;
    bool needs_login;
} refusals[] = {
    {"404 page not found", "its JSON gateway is off: set enable-grpc-gateway to true", false},
    {"database space exceeded",
     "it is out of space (NOSPACE): compact and defragment it, then disarm the alarm", false},
    {"permission denied", "the user's role must be allowed to read and write enq/etcd/key", false},
    {"authentication failed", "it refuses the user or password in enq/etcd/credentials", false},
    {"CommonName of client",
     "with users and roles, its gateway takes only a certificate without a common name: issue "
     "enq/etcd/cert anew, and set enq/etcd/credentials",
     false},
    {"user name is empty", "it has users and roles: set enq/etcd/credentials", true},
    {"invalid auth token", "it refuses its own token", true},
    {"revision of auth store is old", "it refuses its own token", true},
    {"revision in header is old", "it refuses its own token", true},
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

static json_t *put_of(const char *key, Record record) {
    return json_pack("{s:{s:o, s:o}}", "request_put", "key", base64_of(key), "value",
                     value_of(record));
}

// etcd checks its quota and the user's permission for both branches. No revision is below 0, so the
// one that writes is never taken.
char *etcd_txn_read(const char *key) {
    json_t *never = json_pack("{s:o, s:s, s:s, s:s}", "key", base64_of(key), "result", "LESS",
                              "target", "CREATE", "create_revision", "0");
    return body_of(json_pack("{s:[o], s:[o], s:[o]}", "compare", never, "success",
                             put_of(key, (Record){0}), "failure", range_of(key)));
}

static json_t *comparison_with(const char *key, Record expected) {
    bool exists = expected.epoch != 0;
    return json_pack("{s:o, s:s, s:s, s:o}", "key", base64_of(key), "result", "EQUAL", "target",
                     exists ? "VALUE" : "CREATE", exists ? "value" : "create_revision",
                     exists ? value_of(expected) : json_string("0"));
}

char *etcd_txn_swap(const char *key, Record expected, Record wanted) {
    return body_of(json_pack("{s:[o], s:[o, o], s:[o]}", "compare", comparison_with(key, expected),
                             "success", put_of(key, wanted), range_of(key), "failure",
                             range_of(key)));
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

EtcdAnswer etcd_refusal(long http_status, Bytes body) {
    for (size_t index = 0; body.len > 0 && index < ARRAY_COUNT(refusals); index++) {
        if (!memmem(body.data, body.len, refusals[index].words, strlen(refusals[index].words)))
            continue;
        EtcdAnswer answer = {.needs_login = refusals[index].needs_login};
        snprintf(answer.problem, sizeof answer.problem, "%s", refusals[index].cause);
        return answer;
    }
    json_t *reply = json_loadb((const char *)body.data, body.len, 0, NULL);
    const char *message = json_string_value(json_object_get(reply, "message"));
    char status[32];
    snprintf(status, sizeof status, "HTTP status %ld", http_status);
    EtcdAnswer answer = etcd_problem(status, message ? bytes_of_string(message) : body);
    json_decref(reply);
    return answer;
}

EtcdAnswer etcd_txn_answer(long http_status, Bytes body) {
    if (http_status != HTTP_OK)
        return etcd_refusal(http_status, body);
    json_t *reply = json_loadb((const char *)body.data, body.len, 0, NULL);
    EtcdAnswer answer = answer_of_reply(reply, body);
    json_decref(reply);
    return answer;
}
