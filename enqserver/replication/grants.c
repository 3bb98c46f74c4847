#include "enqserver/replication/grants.h"

void grants_on_grant(Grants *grants, Peer *peer, const Enq__Grant *grant) {
    Record record = record_from(grant->record);
    peer->grant_seen = record.epoch;
    ChangeKind kind = grant->founding ? CHANGE_FOUND : CHANGE_ADVANCE;
    const State *own = grants->node->state;
    Record active = {record.table_id, peer->view.active, record.replica};
    bool own_is_current = own && record_is_current(own->record, active, peer->view.inherited);
    Enq__Warmth warmth = warm_copy_warmth(grants->warm, peer);
    if (!views_asks(grants->views, peer) || record.replica != peer->view.identity ||
        !authority_allows(grants->authority, (RecordChange){kind, .wanted = record}) ||
        (grant->keep_table ? !own_is_current : warmth == ENQ__WARMTH__COLD))
        return;
    const char *copy = warmth == ENQ__WARMTH__WARM ? "the warm copy" : "its copy";
    LOG(grants->context, ROLE, INFO,
        "taking over: the replica on %s grants epoch %" PRIu64 ", with %s", peer->view.host,
        record.epoch, grant->keep_table ? "this server's table" : copy);
    grants->claim = kind;
    grants->batch = grant->batch;
    grants->checksum = grant->checksum;
    role_take_over(grants->roles, record, grant->keep_table ? ROLE_INDEXING : ROLE_LOADING);
}

static const char *why_deposed(const Grants *grants, Record held) {
    const Peer *granter = peer_named(grants->peers, held.replica);
    if (granter && granter->view.is_replica && granter->view.granted > held.epoch)
        return "the replica has granted a newer epoch";
    if (grants->authority->record.epoch > held.epoch)
        return "the record has a newer epoch";
    return NULL;
}

static void begin_claim(Grants *grants) {
    Record record = grants->roles->takeover.record;
    const Peer *replica = peer_named(grants->peers, record.replica);
    authority_begin_change(grants->authority, (RecordChange){grants->claim, .wanted = record},
                           replica ? replica->view.host : "");
}

static void await_claim(Grants *grants) {
    ChangeStatus outcome = authority_take_outcome(grants->authority);
    // A saved table that outlived a later change would come back stale after a crash.
    if (outcome == CHANGE_DONE && state_dir_remove_copy(grants->authority->dir)) {
        role_become_primary(grants->roles, grants->authority->longest_lease_ms);
        return;
    }
    // The record has passed any older table, so this one may soon be the only one left.
    if (outcome == CHANGE_DONE)
        role_keep_granted_table(grants->roles);
    if (outcome != CHANGE_PENDING)
        role_stand_by(grants->roles, authority_why_lost(grants->authority));
}

// Until a newer epoch is active, this table may be needed to refill the replica.
static void drop_stale_table(Grants *grants) {
    const State *state = grants->node->state;
    const Peer *replica = replica_peer(grants->peers);
    if (!state || !replica || !replica->view.is_replica ||
        replica->view.active <= state->record.epoch ||
        record_equal(replica->view.inherited, state->record))
        return;
    LOG(grants->context, ROLE, INFO,
        "dropping the table of epoch %" PRIu64 ": epoch %" PRIu64 " is active", state->record.epoch,
        replica->view.active);
    state_dir_remove_copy(grants->authority->dir);
    role_replace_table(grants->roles, NULL);
}

bool grants_decide(Grants *grants) {
    const Node *node = grants->node;
    Roles *roles = grants->roles;
    if (node->role == ROLE_LOADING || node->role == ROLE_INDEXING) {
        const char *deposed = why_deposed(grants, roles->takeover.record);
        if (deposed || grants->context->stopping)
            role_stand_by(roles, deposed ? deposed : "the server is stopping");
    }
    if (node->role == ROLE_LOADING)
        warm_copy_deliver(grants->warm, grants->batch, grants->checksum);
    if (node->role == ROLE_INDEXING && role_index_step(roles))
        begin_claim(grants);
    if (node->role == ROLE_CLAIMING)
        await_claim(grants);
    if (node_leads(node)) {
        const char *deposed = why_deposed(grants, node->state->record);
        if (deposed)
            role_stand_by(roles, deposed);
        else
            role_hand_over_if_due(roles, replica_peer(grants->peers) != NULL);
    }
    if (node->role == ROLE_STANDBY && grants->adoption->stage == ADOPTION_NONE)
        drop_stale_table(grants);
    return node->role == ROLE_INDEXING;
}
