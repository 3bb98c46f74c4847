#include "replicator/daemon/local_socket.h"

#include "common/base/memory.h"
#include "common/listing/list.h"
#include "common/wire/frame.h"

#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

typedef struct {
    Connection connection;
    LocalSocket *local;
} LocalReader;

// A reply, and space for what it may point to.
typedef struct {
    Enq__Reply reply;
    Enq__Detail detail;
    Enq__ClusterReply cluster;
    Enq__Status status;
    Enq__Record record;
    Enq__ReplicatorStatus own, *replicators[1];
    Arena arena;
} LocalAnswer;

static void refuse(LocalAnswer *answer, Enq__Result result, const char *message) {
    answer->reply.result = result;
    answer->detail.message = (char *)message;
}

static void answer_status(const LocalSocket *local, const ReplicatorReport *report,
                          LocalAnswer *answer) {
    Enq__Status *status = &answer->status;
    Enq__ReplicatorStatus *own = answer->replicators[0] = &answer->own;
    answer->detail.cluster = &answer->cluster;
    answer->cluster.status = status;
    status->n_replicators = 1;
    status->replicators = answer->replicators;
    status->host = own->host = (char *)local->daemon->config->hostname;
    status->upkeep = own->upkeep = replicator_upkeep(local->replicator, &answer->arena);
    status->version = ENQ_VERSION;
    status->uptime_s = (instant_now().steady_us - local->started_us) / 1000000;
    status->serving = own->has_copy = report->copy != NULL;
    status->reason = report->copy ? "" : "the replicator has no whole copy";
    if (report->waiting_for)
        status->failover_verdict = (char *)report->waiting_for;
    own->identity = report->identity;
    own->replica = report->is_replica;
    own->phase = report->is_following ? ENQ__REPLICATOR_STATUS__PHASE__IN_SYNC
                                      : ENQ__REPLICATOR_STATUS__PHASE__IDLE;
    if (!report->copy)
        return;
    answer->record = record_message(report->copy->record);
    status->record = &answer->record;
    status->table_id = answer->record.table_id;
    status->epoch = answer->record.epoch;
    status->locks = own->locks = records_row_count(report->copy->records);
}

// False for a request that is the listing's to answer.
static bool answer_request(const LocalSocket *local, const ReplicatorReport *report,
                           const Enq__Request *request, LocalAnswer *answer) {
    if (request->body_case == ENQ__REQUEST__BODY_HELLO) {
        if (request->hello->version != PROTOCOL_VERSION)
            refuse(answer, ENQ__RESULT__UNSUPPORTED_VERSION, "the replicator speaks version 1");
        else if (!request->hello->observe)
            refuse(answer, ENQ__RESULT__NOT_SERVING, "a replicator opens no sessions");
        return true;
    }
    if (request->body_case == ENQ__REQUEST__BODY_CLUSTER &&
        request->cluster->command_case == ENQ__CLUSTER_REQUEST__COMMAND_STATUS) {
        answer_status(local, report, answer);
        return true;
    }
    return request->body_case == ENQ__REQUEST__BODY_HEARTBEAT;
}

// The socket takes no command, so each is refused.
static void audit_refusal(const LocalSocket *local, int socket, const Enq__Request *request) {
    const char *action =
        request->body_case == ENQ__REQUEST__BODY_CLUSTER   ? audit_command_name(request->cluster)
        : request->body_case == ENQ__REQUEST__BODY_INSPECT ? audit_inspection_name(request->inspect)
                                                           : "lock";
    if (!action)
        return;
    LocalUser user = local_user_of(socket);
    AuditEntry entry = audit_entry_of(&user, action, audit_result_name(ENQ__RESULT__INVALID));
    platform_audit(&local->daemon->platform, &entry);
}

static void reply_to(Connection *connection, const Enq__Request *request, Bytes payload) {
    const LocalSocket *local = OWNER_OF(connection, LocalReader, connection)->local;
    ReplicatorReport report = replicator_report(local->replicator);
    LocalAnswer answer = {ENQ__REPLY__INIT,     ENQ__DETAIL__INIT, ENQ__CLUSTER_REPLY__INIT,
                          ENQ__STATUS__INIT,    ENQ__RECORD__INIT, ENQ__REPLICATOR_STATUS__INIT,
                          .replicators = {NULL}};
    answer.reply.id = request->id;
    answer.reply.detail = &answer.detail;
    Buffer frame = {0};
    if (answer_request(local, &report, request, &answer)) {
        frame_append(&frame, &answer.reply.base);
    } else {
        audit_refusal(local, connection->socket, request);
        list_copy(report.copy, instant_now(), payload, &frame);
    }
    connection_send(connection, buffer_bytes(&frame));
    buffer_free(&frame);
    arena_free(&answer.arena);
}

// One answer in a pass, so that a reader never holds an acknowledgement up for long.
static void on_frame(Connection *connection, Bytes payload) {
    Arena arena = {0};
    const Enq__Request *request = frame_decode(&enq__request__descriptor, payload, &arena);
    if (request) {
        reply_to(connection, request, payload);
        connection_set_reading(connection, false);
    } else {
        connection_close(connection);
    }
    arena_free(&arena);
}

static void on_wrote(Connection *connection) {
    if (connection_unsent(connection) == 0)
        connection_set_reading(connection, true);
}

static void on_broken(Connection *connection, const char *problem) {
    (void)connection;
    (void)problem;
}

static void on_released(Connection *connection) {
    free(OWNER_OF(connection, LocalReader, connection));
}

static bool on_accepted(void *context, int socket) {
    static const ConnectionEvents events = {
        .frame = on_frame, .wrote = on_wrote, .broken = on_broken, .released = on_released};
    LocalSocket *local = context;
    LocalReader *reader = allocate_zeroed(sizeof *reader);
    reader->local = local;
    connection_accept(&reader->connection, &local->daemon->loop, socket, NULL, ACCESS_NONE,
                      &events);
    group_enter(&local->readers, &reader->connection);
    return true;
}

void local_socket_open(LocalSocket *local, Daemon *daemon, Replicator *replicator) {
    const char *state_dir = daemon->config->state_dir;
    *local = (LocalSocket){daemon, replicator, open(state_dir, O_PATH | O_CLOEXEC),
                           .started_us = instant_now().steady_us};
    int socket = daemon_listen_locally(daemon, local->directory, REPLICATOR_SOCKET_NAME);
    group_init(&local->readers, &daemon->loop,
               (GroupLimits){.connections = OPERATOR_CONNECTIONS_RESERVED});
    listener_start(&local->listener, &daemon->loop, socket, on_accepted, local);
}

void local_socket_close(LocalSocket *local) {
    unlinkat(local->directory, REPLICATOR_SOCKET_NAME, 0);
    listener_close(&local->listener);
    group_close(&local->readers);
    close(local->directory);
}
