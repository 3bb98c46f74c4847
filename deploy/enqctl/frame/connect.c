#include "deploy/enqctl/frame/connect.h"

#include "common/base/memory.h"
#include "common/net/address.h"
#include "common/wire/frame.h"

#include <errno.h>
#include <fcntl.h>

enq_options ctl_client_options(const Ctl *ctl) {
    const Config *config = ctl->config;
    return (enq_options){
        .size = sizeof(enq_options),
        .hosts = config->servers,
        .timeout_ms = ctl->timeout_ms,
        .tls_ca = config->tls.ca,
        .tls_certificate = config->tls.cert,
        .tls_key = config->tls.key,
    };
}

enq_client *ctl_connect(Ctl *ctl, const enq_options *options) {
    enq_options defaults = ctl_client_options(ctl);
    enq_client *client = NULL;
    ctl_check(ctl, enq_open(options ? options : &defaults, &client));
    return client;
}

void *message_copy(const ProtobufCMessage *message, Arena *arena) {
    Buffer packed = {0};
    message_append(&packed, message);
    void *copy = frame_decode(message->descriptor, buffer_bytes(&packed), arena);
    REQUIRE(copy != NULL);
    buffer_free(&packed);
    return copy;
}

static bool is_standby(enq_client *client) {
    Enq__ClusterRequest question = {.command_case = ENQ__CLUSTER_REQUEST__COMMAND_STATUS,
                                    .status = &(Enq__StatusRequest)ENQ__STATUS_REQUEST__INIT};
    cluster_call(client, question);
    const Enq__ClusterReply *answer = raw_last_reply()->detail->cluster;
    return answer && answer->status && !answer->status->primary;
}

enq_result observe_primary(enq_options options, RawOptions raw, enq_client **client) {
    raw.observe = true;
    for (raw.first_address = 0;; raw.first_address++) {
        enq_result result = raw_open(&options, &raw, client);
        if (result || !is_standby(*client) || raw.first_address + 1 == PRIMARY_SEARCH_DIALS_MAX)
            return result;
        enq_close(*client, 0);
    }
}

enq_result host_observe(const HostStatus *host, enq_options options, RawOptions raw,
                        enq_client **client) {
    options.hosts = host->address;
    raw.observe = true;
    return host->status->primary ? observe_primary(options, raw, client)
                                 : raw_open(&options, &raw, client);
}

enq_client *ctl_connect_by_hand(Ctl *ctl, bool force) {
    enq_options options = ctl_client_options(ctl);
    enq_client *client = NULL;
    ctl_check(ctl, raw_open(&options, &(RawOptions){.by_hand = true, .force = force}, &client));
    return client;
}

enq_client *ctl_observe(Ctl *ctl, const HostStatus *host) {
    enq_client *client = NULL;
    ctl_check(ctl, host_observe(host, ctl_client_options(ctl), (RawOptions){0}, &client));
    return client;
}

enq_client *ctl_observe_serving(Ctl *ctl) {
    Survey survey;
    if (!survey_await_serving(ctl, 0, ctl->timeout_ms, &survey))
        ctl_fail(ctl, EXIT_UNREACHABLE, enq_result_name(survey_result(&survey)), "%s",
                 survey_problem(&survey));
    enq_client *client = ctl_observe(ctl, survey.serving);
    survey_free(&survey);
    return client;
}

static const char *replicator_socket_path(Ctl *ctl) {
    const char *path = ctl_format(ctl, "%s/" REPLICATOR_SOCKET_NAME, ctl->config->state_dir);
    if (strlen(path) < sizeof((struct sockaddr_un){0}).sun_path)
        return path;
    int directory = open(ctl->config->state_dir, O_PATH | O_CLOEXEC); // Stays open.
    if (directory < 0)
        ctl_fail(ctl, EXIT_UNREACHABLE, "unreachable", "%s: %s", path, strerror(errno));
    struct sockaddr_un address = address_in_directory(directory, REPLICATOR_SOCKET_NAME);
    return ctl_format(ctl, "%s", address.sun_path);
}

enq_client *ctl_observe_replica(Ctl *ctl) {
    enq_options options = {.size = sizeof options, .timeout_ms = ctl->timeout_ms};
    RawOptions raw = {.observe = true, .socket_path = replicator_socket_path(ctl)};
    enq_client *client = NULL;
    ctl_check(ctl, raw_open(&options, &raw, &client));
    return client;
}

enq_result cluster_call(enq_client *client, Enq__ClusterRequest command) {
    Enq__Request request = ENQ__REQUEST__INIT;
    command.base = (ProtobufCMessage)PROTOBUF_C_MESSAGE_INIT(&enq__cluster_request__descriptor);
    request.body_case = ENQ__REQUEST__BODY_CLUSTER;
    request.cluster = &command;
    return raw_call(client, &request, NULL);
}
