// The checks of `enqctl doctor` that make connections of their own.
#include "common/net/name.h"
#include "deploy/enqctl/frame/process.h"
#include "deploy/enqctl/inspect/findings.h"
#include "deploy/enqctl/inspect/show.h"

#include <sys/time.h>
#include <time.h>
#include <unistd.h>

enum {
    DAY_S = 86400,
    DIAL_S = 2,
};

typedef struct {
    Findings *findings;
    json_t *legs;
    uint64_t started_us;
} Stopwatch;

static bool end_leg(Stopwatch *watch, const char *leg, const char *meaning, enq_result result) {
    uint64_t took_us = steady_us() - watch->started_us;
    Ctl *ctl = watch->findings->ctl;
    if (result == ENQ_OK) {
        json_object_set_new(watch->legs, leg, json_integer((json_int_t)took_us));
        finding_add(watch->findings, leg, FINDING_OK,
                    ctl_format(ctl, "%s %s", duration_text(took_us).text, meaning));
    } else {
        finding_add(watch->findings, leg, FINDING_FAILED,
                    ctl_format(ctl, "%s: %s", enq_result_name(result), last_message(result)));
    }
    watch->started_us = steady_us();
    return result == ENQ_OK;
}

static void time_lock_and_unlock(Stopwatch *watch, enq_client *client) {
    char owner[ENQ_OWNER_SIZE];
    enq_make_owner(owner);
    enq_entry entry = {.name = "ENQ_DOCTOR", .argument = owner};
    enq_request lock = {.size = sizeof lock, .owner = owner, .locks = &entry, .lock_count = 1};
    enq_request unlock = {
        .size = sizeof lock, .owner = owner, .unlocks = &entry, .unlock_count = 1};
    if (!end_leg(watch, "lock", "with the second copy's acknowledgement",
                 enq_lock(client, &lock, NULL)))
        return;
    enq_result result = enq_lock(client, &unlock, NULL);
    end_leg(watch, "unlock", "likewise",
            result == ENQ_OK && enq_last_reply()->not_held_count > 0 ? ENQ_NOT_HELD : result);
}

json_t *check_locking(Findings *findings, const Summary *summary) {
    Stopwatch watch = {findings, json_object(), steady_us()};
    Enq__ClusterRequest status = {.command_case = ENQ__CLUSTER_REQUEST__COMMAND_STATUS,
                                  .status = &(Enq__StatusRequest)ENQ__STATUS_REQUEST__INIT};
    end_leg(&watch, "network", "to the server and back", cluster_call(summary->client, status));
    enq_client *client = ctl_connect(findings->ctl, NULL);
    if (end_leg(&watch, "session", "to connect and open a session", enq_ping(client)))
        time_lock_and_unlock(&watch, client);
    enq_close(client, findings->ctl->timeout_ms);
    return watch.legs;
}

static void judge_certificate(Findings *findings, const char *whose, const TlsIdentity *identity) {
    int64_t left_s = identity->expires_at_s - wall_s();
    bool soon = left_s < (int64_t)CERTIFICATE_WARNING_DAYS * DAY_S;
    finding_add(findings, "certificate",
                left_s <= 0 ? FINDING_FAILED
                : soon      ? FINDING_WARNING
                            : FINDING_OK,
                ctl_format(findings->ctl, "%s (%s) %s on %s%s", whose, identity->name,
                           left_s <= 0 ? "expired" : "expires",
                           time_text((uint64_t)identity->expires_at_s, "%F").text,
                           soon ? "; issue a new one with enqctl setup" : ""));
}

// A blocking socket whose every call times out, or -1.
static int dial(const char *host, uint32_t port) {
    Name name;
    name_init(&name, host, (uint16_t)port);
    name_await(&name, DIAL_S * 1000);
    int connected = -1;
    for (size_t index = 0; index < name.addresses.count && connected < 0; index++) {
        const Address *at = &name.addresses.items[index];
        int candidate = socket(at->any.sa_family, SOCK_STREAM | SOCK_CLOEXEC, 0);
        struct timeval patience = {.tv_sec = DIAL_S};
        setsockopt(candidate, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof patience);
        setsockopt(candidate, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience);
        if (connect(candidate, &at->any, address_len(at)) == 0)
            connected = candidate;
        else
            close(candidate);
    }
    name_clear(&name);
    return connected;
}

// A host that cannot be reached has a finding already.
static void check_server_certificate(Findings *findings, TlsContext *context, const char *host,
                                     uint32_t port) {
    int socket = dial(host, port);
    if (socket < 0)
        return;
    TlsStream *stream = tls_stream_dial(context, socket, host);
    if (stream && tls_handshake(stream) == TLS_DONE) {
        TlsIdentity identity;
        tls_peer_identity(stream, &identity);
        judge_certificate(findings, ctl_format(findings->ctl, "that of %s", host), &identity);
    }
    tls_stream_free(stream);
    close(socket);
}

void check_certificates(Findings *findings) {
    const Config *config = findings->ctl->config;
    if (!config->tls.cert)
        return;
    char problem[TLS_PROBLEM_BYTES];
    TlsContext *context = tls_context_new(&config->tls, ACCESS_CLIENT, problem);
    if (!context) {
        finding_add(findings, "certificate", FINDING_FAILED, problem);
        return;
    }
    TlsSummary own = tls_context_summary(context);
    own.identity.expires_at_s = own.expiry.at_s;
    judge_certificate(findings, "yours or the CA's", &own.identity);
    for (size_t i = 0; i < config->hosts.count; i++)
        check_server_certificate(findings, context, config->hosts.names[i], config->hosts.ports[i]);
    tls_context_free(context);
}
