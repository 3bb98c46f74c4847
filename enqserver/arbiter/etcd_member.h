// One member of etcd: finding its address, logging in, and asking it until it answers a call.
#pragma once

#include "enqserver/arbiter/etcd_request.h"

enum {
    ETCD_ATTEMPTS_PER_MEMBER = 2
};

typedef struct {
    uint64_t number;
    char *body; // NULL between calls.
} EtcdCall;

typedef struct {
    EtcdRequest request;
    uint64_t call, login; // The numbers that it was started with.
} EtcdAttempt;

typedef struct {
    const EtcdCall *call;
    char url[ETCD_URL_BYTES];
    Name name;
    Address address;   // That was tried or that answered last.
    bool has_answered; // Since it was last asked.
    EtcdAttempt attempts[ETCD_ATTEMPTS_PER_MEMBER];

    const char *credentials; // The file's path, or NULL.
    EtcdRequest login;
    uint64_t login_count, login_due_ms;
    char *token; // NULL until it has logged in.
    bool login_has_failed;

    EtcdAnswer last; // Of its latest request that ended.
    // In the present call:
    size_t silent_addresses;
    bool failed;
} EtcdMember;

// `call` and `config` must outlive it.
void etcd_member_init(EtcdMember *member, CURLM *multi, const EtcdCall *call,
                      const EtcdEndpoint *endpoint, const Config *config);
void etcd_member_free(EtcdMember *member);

void etcd_member_begin_call(EtcdMember *member);
// Sends the present call, once more if need be.
void etcd_member_ask(EtcdMember *member);
// For a handle of its own that libcurl reports as done. True if `last` answers the present call.
bool etcd_member_take(EtcdMember *member, const CURL *curl, CURLcode result);
// Why it has not answered the present call.
const char *etcd_member_problem(const EtcdMember *member);
