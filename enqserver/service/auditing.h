// Which of the clients' requests go to the audit log. docs/audit.md has the rules.
#pragma once

#include "common/log/audit_entry.h"
#include "enqserver/service/client.h"
#include "enqserver/service/context.h"
#include "enqserver/table/table.h"

// `client` is NULL if it has left.
AuditEntry audit_entry_for(const Client *client, const char *action);

void audit_unusual(const Context *context, const Client *client, const Enq__Request *request,
                   const Verdict *verdict);

// For a request about locks. `request` is NULL at the end of a wait, and `verdict` at its start.
static inline void audit_judged(const Context *context, const Client *client,
                                const Enq__Request *request, const Verdict *verdict) {
    if (client->is_by_hand ||
        (verdict && (verdict->taking || verdict->result == ENQ__RESULT__NOT_PERMITTED)))
        audit_unusual(context, client, request, verdict);
}

void audit_command(const Context *context, const Client *client,
                   const Enq__ClusterRequest *command);
void audit_outcome(const Context *context, const Client *client, const char *action,
                   const Enq__Reply *reply);
