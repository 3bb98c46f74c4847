#include "enqserver/service/auditing.h"

#include "enqserver/inspect/audit_row.h"

#include <stdio.h>

AuditEntry audit_entry_for(const Client *client, const char *action) {
    if (!client)
        return (AuditEntry){.action = action};
    const char *last_space = strrchr(client->name, ' ');
    size_t who_len = last_space ? (size_t)(last_space - client->name) : 0;
    return (AuditEntry){
        .who = bytes_of(client->name, who_len - MIN_OF(who_len, strlen(" at"))),
        .address = last_space ? last_space + 1 : client->name,
        .access = client->is_operator ? "operator" : "client",
        .action = action,
    };
}

// ---- Locks ----

static void describe_locks(AuditEntry *entry, const Enq__LockRequest *request, size_t not_held,
                           bool names_first) {
    Enq__Lock *const *locks = request->n_locks ? request->locks : request->unlocks;
    entry->action = request->n_locks ? "lock" : "unlock";
    audit_text(entry, "owner", request->owner);
    audit_text(entry, "update_owner", request->update_owner);
    audit_number(entry, "count", request->n_locks + request->n_unlocks - not_held);
    if (names_first && request->n_locks + request->n_unlocks > 0) {
        audit_text(entry, "name", locks[0]->name);
        audit_text(entry, "argument", locks[0]->argument);
    }
}

static void describe_request(AuditEntry *entry, const Enq__Request *request,
                             const Verdict *verdict) {
    switch (request->body_case) {
    case ENQ__REQUEST__BODY_LOCK:
        describe_locks(entry, request->lock, verdict->not_held_count, !verdict->taking);
        return;
    case ENQ__REQUEST__BODY_RELEASE:
        entry->action = "release";
        audit_text(entry, "owner", request->release->owner);
        audit_text(entry, "update_owner", request->release->update_owner);
        audit_number(entry, "after_ms", request->release->after_ms);
        break;
    case ENQ__REQUEST__BODY_HAND_OVER:
        entry->action = "hand_over";
        audit_text(entry, "update_owner", request->hand_over->update_owner);
        break;
    default:
        entry->action = "renew";
        audit_text(entry, "owner", request->renew->owner);
    }
    audit_number(entry, "count", verdict->count);
}

static void list_unlocks(Platform *platform, const Client *client, const Enq__LockRequest *request,
                         const Verdict *verdict) {
    for (size_t index = 0, missing = 0; index < request->n_unlocks; index++) {
        if (missing < verdict->not_held_count && verdict->not_held[missing] == index) {
            missing++;
            continue;
        }
        AuditEntry entry = audit_entry_for(client, "unlock");
        entry.result = "ok";
        entry.is_bulk = true;
        audit_text(&entry, "owner", request->owner);
        audit_text(&entry, "name", request->unlocks[index]->name);
        audit_text(&entry, "argument", request->unlocks[index]->argument);
        platform_audit(platform, &entry);
    }
}

void audit_unusual(const Context *context, const Client *client, const Enq__Request *request,
                   const Verdict *verdict) {
    static const Verdict none;
    AuditEntry entry = audit_entry_for(client, "lock");
    entry.result = verdict ? audit_result_name(verdict->result) : "waiting";
    verdict = verdict ? verdict : &none;
    const Taking *taking = verdict->taking;
    bool is_anothers = taking && (taking->session || taking->is_of_other_identity);
    bool stands_out = verdict->result == ENQ__RESULT__NOT_PERMITTED || client->is_operator ||
                      (taking && taking->session);
    if (!stands_out && !is_anothers)
        return;
    entry.is_bulk = !stands_out; // An update task has released what was handed over.
    if (request)
        describe_request(&entry, request, verdict);
    audit_text(&entry, "message", bytes_of_string(verdict->message ? verdict->message : ""));
    if (taking) {
        audit_number(&entry, "live_session", taking->session);
        audit_row(&entry, &taking->row, !request);
    }
    platform_audit(context->files.platform, &entry);
    if (is_anothers && request && request->body_case == ENQ__REQUEST__BODY_LOCK &&
        request->lock->n_unlocks > 1 && verdict->result == ENQ__RESULT__OK)
        list_unlocks(context->files.platform, client, request->lock, verdict);
}

// ---- Commands to the cluster ----

void audit_command(const Context *context, const Client *client,
                   const Enq__ClusterRequest *command) {
    AuditEntry entry = audit_entry_for(client, audit_command_name(command));
    entry.result = "asked";
    Buffer text = {0};
    if (command->command_case == ENQ__CLUSTER_REQUEST__COMMAND_RECOVER) {
        audit_number(&entry, "old_is_dead", command->recover->old_is_dead);
        for (size_t index = 0; index < MIN_OF(command->recover->n_vouched_for, SERVER_HOSTS_MAX);
             index++) {
            const char *host = command->recover->vouched_for[index];
            buffer_append(&text, ",", index > 0);
            buffer_append(&text, host, strnlen(host, HOST_BYTES_MAX));
        }
        audit_text(&entry, "vouched_for", buffer_bytes(&text));
    } else if (command->command_case == ENQ__CLUSTER_REQUEST__COMMAND_ADOPT) {
        audit_number(&entry, "old_is_dead", command->adopt->old_is_dead);
        if (command->adopt->spare)
            text.len = (size_t)sprintf((char *)buffer_reserve(&text, 2 * sizeof(uint64_t) + 1),
                                       "%016" PRIx64, command->adopt->spare);
        audit_text(&entry, "spare", buffer_bytes(&text));
    } else if (command->command_case == ENQ__CLUSTER_REQUEST__COMMAND_DISOWN) {
        audit_number(&entry, "epoch", command->disown->epoch);
    }
    platform_audit(context->files.platform, &entry);
    buffer_free(&text);
}

void audit_outcome(const Context *context, const Client *client, const char *action,
                   const Enq__Reply *reply) {
    AuditEntry entry = audit_entry_for(client, action);
    entry.result = audit_result_name(reply->result);
    if (reply->detail)
        audit_text(&entry, "message", bytes_of_string(reply->detail->message));
    platform_audit(context->files.platform, &entry);
}
