// The record's transactions, in the JSON of etcd's v3 gateway.
#pragma once

#include "common/base/buffer.h"
#include "common/state/record.h"

enum {
    HTTP_OK = 200,
    ETCD_PROBLEM_BYTES = 1024,
};

typedef struct {
    Record record;
    uint64_t cluster_id;
    char problem[ETCD_PROBLEM_BYTES]; // Empty if `record` is known. Printable.
    bool needs_login;                 // The token was missing, or is no longer valid.
} EtcdAnswer;

// Each returns a request's body, for the caller to free. Both transactions end by reading the key.
// A read fails whenever a swap would, for lack of space or permission too.
char *etcd_txn_read(const char *key);
char *etcd_txn_swap(const char *key, Record expected, Record wanted);

// Anything but a well-formed reply is a problem, and never "there is no record".
EtcdAnswer etcd_txn_answer(long http_status, Bytes body);

// For a reply whose HTTP status is not 200.
EtcdAnswer etcd_refusal(long http_status, Bytes body);
// An answer whose problem is `subject`, a colon and the start of `detail`.
EtcdAnswer etcd_problem(const char *subject, Bytes detail);
