#include "enqserver/arbiter/etcd_member.h"

#include "common/base/clock.h"
#include "enqserver/arbiter/etcd_login.h"

#include <stdlib.h>

void etcd_member_init(EtcdMember *member, CURLM *multi, const EtcdCall *call,
                      const EtcdEndpoint *endpoint, const Config *config) {
    *member = (EtcdMember){.call = call, .credentials = config->etcd_credentials};
    memcpy(member->url, endpoint->url, sizeof member->url);
    name_init(&member->name, endpoint->host, endpoint->port);
    name_refresh(&member->name);
    for (size_t index = 0; index < ETCD_ATTEMPTS_PER_MEMBER; index++)
        etcd_request_init(&member->attempts[index].request, multi, member->url, "/v3/kv/txn",
                          &config->etcd_tls, member);
    etcd_request_init(&member->login, multi, member->url, "/v3/auth/authenticate",
                      &config->etcd_tls, member);
}

void etcd_member_free(EtcdMember *member) {
    for (size_t index = 0; index < ETCD_ATTEMPTS_PER_MEMBER; index++)
        etcd_request_free(&member->attempts[index].request);
    etcd_request_free(&member->login);
    name_clear(&member->name);
    free(member->token);
}

// It stays with an address for as long as that answers, and otherwise tries each in turn.
static Address choose_address(EtcdMember *member) {
    const Addresses *addresses = &member->name.addresses;
    size_t at = addresses_find(addresses, &member->address);
    at = at == addresses->count ? 0 : (at + !member->has_answered) % addresses->count;
    member->has_answered = false;
    return member->address = addresses->items[at];
}

// The file is read each time, so a new password needs no restart. Each login costs etcd a slow
// hash, so they are rationed.
static void log_in(EtcdMember *member) {
    if (member->login.running)
        return;
    if (steady_ms() < member->login_due_ms) {
        member->failed |= member->login_has_failed;
        return;
    }
    member->login_due_ms = steady_ms() + ETCD_LOGIN_INTERVAL_MS;
    const char *problem = NULL;
    char *body = etcd_login_request(member->credentials, &problem);
    if (body) {
        etcd_request_start(&member->login, &member->name, choose_address(member), NULL, body);
    } else {
        member->last = etcd_problem("enq/etcd/credentials", bytes_of_string(problem));
        member->failed = member->login_has_failed = true;
    }
    free(body);
}

// A free attempt; or else one of an earlier call; or else the second, so that the first goes on.
static EtcdAttempt *attempt_to_use(EtcdMember *member) {
    EtcdAttempt *first = &member->attempts[0], *second = &member->attempts[1];
    if (!first->request.running || (second->request.running && first->call != member->call->number))
        return first;
    return second;
}

void etcd_member_ask(EtcdMember *member) {
    if (!member->has_answered || member->last.cluster_id == 0)
        name_refresh(&member->name);
    if (member->name.addresses.count == 0) {
        member->failed = member->name.problem != NULL;
    } else if (member->credentials && !member->token) {
        log_in(member);
    } else {
        EtcdAttempt *attempt = attempt_to_use(member);
        attempt->call = member->call->number;
        attempt->login = member->login_count;
        etcd_request_start(&attempt->request, &member->name, choose_address(member), member->token,
                           member->call->body);
    }
}

void etcd_member_begin_call(EtcdMember *member) {
    member->failed = false;
    member->silent_addresses = 0;
    etcd_member_ask(member);
}

// Returns the HTTP status, or 0.
static long finish(EtcdMember *member, EtcdRequest *request, CURLcode result, bool is_awaited) {
    long status = etcd_request_finish(request, result, &member->last);
    if (status != 0) {
        member->address = request->address;
        member->has_answered = true;
    } else if (is_awaited) {
        member->failed = ++member->silent_addresses >= member->name.addresses.count;
    }
    return status;
}

static void take_login(EtcdMember *member, CURLcode result) {
    long status = finish(member, &member->login, result, true);
    if (status == 0) {
        member->login_due_ms = 0;
        return;
    }
    EtcdAnswer failure;
    member->token = etcd_login_token(status, buffer_bytes(&member->login.reply), &failure);
    member->login_count++;
    member->failed = member->login_has_failed = !member->token;
    if (!member->token)
        member->last = failure;
    else if (member->call->body)
        etcd_member_ask(member);
}

bool etcd_member_take(EtcdMember *member, const CURL *curl, CURLcode result) {
    if (curl == member->login.curl) {
        take_login(member, result);
        return false;
    }
    EtcdAttempt *attempt = &member->attempts[member->attempts[1].request.curl == curl];
    bool is_awaited = member->call->body && attempt->call == member->call->number;
    long status = finish(member, &attempt->request, result, is_awaited);
    if (status == 0)
        return false;
    member->last = etcd_txn_answer(status, buffer_bytes(&attempt->request.reply));
    if (member->last.needs_login && member->credentials) {
        if (attempt->login == member->login_count) {
            free(member->token);
            member->token = NULL;
            log_in(member);
        }
        return false;
    }
    if (is_awaited)
        member->failed = member->last.cluster_id == 0;
    return is_awaited && !member->failed;
}

const char *etcd_member_problem(const EtcdMember *member) {
    if (member->name.addresses.count == 0)
        return name_why_unknown(&member->name);
    return member->failed || member->last.needs_login ? member->last.problem : "no answer in time";
}
