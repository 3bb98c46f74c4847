// From standby to primary and back. The second copy decides when.
#pragma once

#include "enqserver/service/connections.h"
#include "enqserver/service/verification.h"

typedef struct {
    Record record;
    State *incoming; // The replica's copy, once it is loaded. NULL for the server's own table.
    Table *table;    // Over `incoming`.
    uint64_t since_us;
} Takeover;

typedef struct {
    Context *context;
    Node *node;
    Commit *commit;
    const Outbox *outbox;
    LiveSessions *live;
    Requests *requests;
    Connections *connections;
    Verification *verification;

    Takeover takeover;
    uint64_t takeovers;
    uint64_t drain_until_us;
} Roles;

// Has no effects.
void roles_free(Roles *roles);

// Frees both off the loop, since that takes as long as the table is large. Either may be NULL.
void role_discard(Roles *roles, State *state, Table *table);
// Takes the state over, and frees the one before. Only while the server does not lead.
void role_replace_table(Roles *roles, State *state);

// The steps of a takeover. The server's own table is kept until the last: it may yet be the only
// one. The `first` step is ROLE_LOADING, or ROLE_INDEXING to take over with that table.
void role_take_over(Roles *roles, Record record, Role first);
// Takes both over. The table may be indexed in part.
void role_loaded(Roles *roles, State *incoming, Table *table);
// Returns true once the table is indexed. The server then claims the record.
bool role_index_step(Roles *roles);
// Makes the takeover's table this server's own, even if it cannot serve it now.
void role_keep_granted_table(Roles *roles);
// Does that, and serves. `known_lease_ms` is the longest lease, as the last primary had it.
void role_become_primary(Roles *roles, uint32_t known_lease_ms);

// Call now and then. Lowers the longest lease once the sessions that had it have ended.
void role_review_leases(Roles *roles);

void role_drain(Roles *roles, const char *why);
// For a server that leads: drains if it is stopping, and stands by once it has drained.
void role_hand_over_if_due(Roles *roles, bool second_copy_is_reachable);
void role_stand_by(Roles *roles, const char *why);
void role_update_serving(Roles *roles, bool second_copy_acknowledges);
