#include "enqserver/core/commands.h"

#include "common/listing/answer.h"
#include "common/state/upkeep.h"
#include "enqserver/service/auditing.h"
#include "enqserver/service/quarantine.h"

static char *text_or_empty(const char *text) {
    return (char *)(text ? text : "");
}

static Enq__SharedSettings *describe_settings(Context *context) {
    const ServerSettings *own = &context->settings;
    Enq__SharedSettings *settings = message_new(&enq__shared_settings__descriptor, &context->arena);
    settings->failover_timeout_ms = own->failover_timeout_ms;
    settings->max_lease_ms = own->max_lease_ms;
    settings->lease_ms = own->lease_ms;
    settings->table_bytes = own->table_bytes;
    settings->quota_percent = own->quota_percent;
    settings->hosts = text_or_empty(own->hosts);
    settings->replicator_port = own->replicator_port;
    settings->arbiter = text_or_empty(own->arbiter_name);
    settings->etcd_key = text_or_empty(own->etcd_key);
    return settings;
}

// The server still takes requests, as the wait may end at any moment. But nobody gets an answer.
static void report_stall(Enq__Status *status) {
    status->stalled = true;
    status->serving = status->failover_safe = false;
    status->reason = status->failover_verdict =
        status->store ? "replies are held: the store's disk has not finished a write"
                      : "replies are held: the replica acknowledges nothing, or is being changed";
}

static Enq__Status *describe(const Commands *commands) {
    Context *context = commands->context;
    const Node *node = commands->node;
    Enq__Status *status = message_new(&enq__status__descriptor, &context->arena);
    status->primary = node_leads(node);
    status->serving = node->serving;
    if (!node->serving)
        status->reason = (char *)node_why_not_serving(node, context);
    if (node_leads(node)) {
        status->locks = records_row_count(node->state->records);
        status->sessions = node->state->sessions.count;
        status->waiters = waiters_count(node->waiters);
        status->quarantine_ms = quarantine_left_ms(commands->commit);
    }
    status->host = (char *)context->settings.host;
    status->version = ENQ_VERSION;
    status->settings = describe_settings(context);
    status->upkeep = upkeep_message(context->files.platform->upkeep, &context->arena);
    status->uptime_s = (now_us(context) - commands->started_us) / US_PER_SECOND;
    status->takeovers = commands->roles->takeovers;
    status->record = message_new(&enq__record__descriptor, &context->arena);
    node->second_copy->describe(node->second_copy, status);
    if (node->serving && commit_is_stalled(commands->commit))
        report_stall(status);
    status->table_id = status->record->table_id;
    status->epoch = status->record->epoch;
    return status;
}

void commands_run(const Commands *commands, const Client *client, const Enq__Request *request) {
    const Node *node = commands->node;
    Outbox *outbox = commands->outbox;
    Enq__ClusterRequest__CommandCase command = request->cluster->command_case;
    Order order = {client->serial, request->id, audit_command_name(request->cluster),
                   .only_reads = command == ENQ__CLUSTER_REQUEST__COMMAND_STATUS ||
                                 command == ENQ__CLUSTER_REQUEST__COMMAND_VERIFY};
    bool needs_service = command == ENQ__CLUSTER_REQUEST__COMMAND_VERIFY ||
                         command == ENQ__CLUSTER_REQUEST__COMMAND_SWITCHOVER ||
                         command == ENQ__CLUSTER_REQUEST__COMMAND_PARK;
    if (command == ENQ__CLUSTER_REQUEST__COMMAND_STATUS) {
        Enq__ClusterReply report = ENQ__CLUSTER_REPLY__INIT;
        report.status = describe(commands);
        order_report(outbox, &order, &report);
    } else if (!client->is_operator) {
        order_answer(outbox, &order, ENQ__RESULT__NOT_PERMITTED,
                     "this command needs an operator's certificate");
    } else if (needs_service && !node->serving) {
        order_answer(outbox, &order, ENQ__RESULT__NOT_SERVING,
                     node_why_not_serving(node, commands->context));
    } else {
        if (!order.only_reads)
            audit_command(commands->context, client, request->cluster);
        const char *refusal = node->second_copy->obey(node->second_copy, order, request->cluster);
        if (refusal)
            order_answer(outbox, &order, ENQ__RESULT__REFUSED, refusal);
    }
}
