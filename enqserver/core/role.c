// From standby to primary and back.
#include "enqserver/core/internal.h"

#define MOVE(role) (1U << (role))

static const struct {
    const char *name;
    unsigned moves;
} roles[ROLE_COUNT] = {
    [ROLE_STANDBY] = {"standing by", MOVE(ROLE_LOADING) | MOVE(ROLE_INDEXING)},
    [ROLE_LOADING] = {"loading the table", MOVE(ROLE_INDEXING) | MOVE(ROLE_STANDBY)},
    [ROLE_INDEXING] = {"indexing the table", MOVE(ROLE_CLAIMING) | MOVE(ROLE_STANDBY)},
    [ROLE_CLAIMING] = {"advancing the record", MOVE(ROLE_PRIMARY) | MOVE(ROLE_STANDBY)},
    [ROLE_PRIMARY] = {"primary", MOVE(ROLE_DRAINING) | MOVE(ROLE_STANDBY)},
    [ROLE_DRAINING] = {"handing over", MOVE(ROLE_STANDBY)},
};

const char *role_name(Role role) {
    return roles[role].name;
}

static void move(Server *server, Role role, const char *why) {
    REQUIRE(roles[server->role].moves & MOVE(role));
    server->role = role;
    server->serving = server->inspection.serving = false;
    server->decide_at_us = 0;
    if (why)
        LOG(server, ROLE, INFO, "%s: %s", role_name(role), why);
}

// As far as this server knows, nobody has served since its table was last written.
bool role_holds_table(const Server *server) {
    Record record = server->authority.record;
    return server->state && server->state->record.epoch == record.epoch &&
           server->state->record.table_id == record.table_id;
}

static void remove_saved_table(Server *server) {
    if (server->copy_file_exists)
        files_remove(server->files, server->copy_path);
    server->copy_file_exists = false;
}

void role_replace_table(Server *server, State *state) {
    EACH_PEER (server, peer) {
        feed_stop(peer);
    }
    state_free(server->state);
    server->state = state;
    server->state_is_indexed = false;
    commit_reset(server);
}

void role_stand_by(Server *server, const char *why) {
    if (server_leads(server)) {
        audit_abandon(server);
        clients_dismiss(server);
        waiters_free(server->waiters);
        server->waiters = server->inspection.waiters = NULL;
        server->inspection.state = NULL;
        presences_end(server);
        commit_seal(server);
        EACH_PEER (server, peer) {
            feed_stop(peer);
        }
        commit_reset(server);
    }
    state_free(server->takeover.incoming);
    server->takeover = (Takeover){0};
    move(server, ROLE_STANDBY, why);
}

void role_drain(Server *server, const char *why) {
    server->commit.wanted = true;
    server->drain_until_us = server_now_us(server) + server->timer.timeout_us;
    move(server, ROLE_DRAINING, why);
}

// The server's own table is kept until the record has been advanced: it may yet be the only one.
void role_take_over(Server *server, Record record, State *incoming, bool founding) {
    server->takeover = (Takeover){record, founding, incoming, server_now_us(server)};
    move(server, incoming ? ROLE_LOADING : ROLE_INDEXING, NULL);
}

void role_on_grant(Server *server, Peer *peer, const Enq__Grant *grant) {
    Record record = record_from(grant->record);
    peer->grant_seen = record.epoch;
    ChangeKind kind = grant->founding ? CHANGE_FOUND : CHANGE_ADVANCE;
    const State *own = server->state;
    Record active = {record.table_id, peer->view.active, record.replica};
    bool own_is_current = own && record_is_current(own->record, active, peer->view.inherited);
    if (!views_asks(server, peer) || record.replica != peer->view.identity ||
        !authority_allows(server, kind, record) || (grant->keep_table && !own_is_current))
        return;
    LOG(server, ROLE, INFO, "taking over: the replica on %s grants epoch %" PRIu64 ", with %s",
        peer->view.host, record.epoch, grant->keep_table ? "this server's table" : "its copy");
    role_take_over(server, record, grant->keep_table ? NULL : state_new(server_random(server)),
                   grant->founding);
}

void role_on_chunk(Server *server, Peer *peer, const Enq__Chunk *chunk) {
    const Takeover *takeover = &server->takeover;
    if (server->role != ROLE_LOADING || peer->view.identity != takeover->record.replica ||
        peer->grant_seen != takeover->record.epoch)
        return;
    ChunkOutcome outcome = chunk_apply(takeover->incoming, chunk);
    if (outcome == CHUNK_DAMAGED)
        peer_drop(server, peer, "its copy does not match its checksum");
    else if (outcome == CHUNK_WHOLE)
        move(server, ROLE_INDEXING, NULL);
}

static void index_step(Server *server) {
    const Takeover *takeover = &server->takeover;
    if (takeover->incoming || !server->state_is_indexed) {
        TableIndexStatus status =
            table_index_step((takeover->incoming ? takeover->incoming : server->state)->table);
        if (status == TABLE_INDEX_INCONSISTENT)
            platform_fail(server->files.platform, "the table names records that it does not hold");
        if (status == TABLE_INDEX_MORE)
            return;
    }
    server->state_is_indexed |= !takeover->incoming;
    move(server, ROLE_CLAIMING, NULL);
    authority_begin_change(server, takeover->founding ? CHANGE_FOUND : CHANGE_ADVANCE,
                           takeover->record, peer_named(server, takeover->record.replica));
}

static void become_primary(Server *server) {
    Takeover takeover = server->takeover;
    server->takeover = (Takeover){0};
    // A saved table that outlived a later change would come back stale after a crash.
    remove_saved_table(server);
    if (takeover.incoming)
        role_replace_table(server, takeover.incoming);
    server->state_is_indexed = true;
    State *state = server->state;
    state->record = takeover.record;
    commit_reset(server);
    table_serve(state->table,
                &(TableService){server->settings.table_bytes, server->settings.quota_percent,
                                &server->commit.deltas, presence_notify, server});
    server->waiters =
        waiters_new(state->table, server_random(server), requests_finish_wait, server);
    server->inspection.state = state;
    server->inspection.waiters = server->waiters;
    presences_begin(server);
    if (server->store)
        store_follow(server->store, state);
    server->takeovers++;
    move(server, ROLE_PRIMARY, NULL);
    LOG(server, ROLE, INFO,
        "primary: took over table %016" PRIx64 " in epoch %" PRIu64 ", with %" PRIu64
        " locks, in %" PRIu64 " ms",
        state->record.table_id, state->record.epoch, table_row_count(state->table),
        (server_now_us(server) - takeover.since_us) / US_PER_MS);
}

static const char *why_deposed(const Server *server, Record held) {
    const Peer *granter = peer_named(server, held.replica);
    if (granter && granter->view.is_replica && granter->view.granted > held.epoch)
        return "the replica has granted a newer epoch";
    if (server->authority.record.epoch > held.epoch)
        return "the record has a newer epoch";
    return NULL;
}

// Until a newer epoch is active, this table may be needed to refill the replica.
static void drop_stale_table(Server *server) {
    const Peer *replica = replica_peer(server);
    if (!server->state || !replica || !replica->view.is_replica ||
        replica->view.active <= server->state->record.epoch ||
        record_equal(replica->view.inherited, server->state->record))
        return;
    LOG(server, ROLE, INFO, "dropping the table of epoch %" PRIu64 ": epoch %" PRIu64 " is active",
        server->state->record.epoch, replica->view.active);
    remove_saved_table(server);
    role_replace_table(server, NULL);
}

static void decide_while_leading(Server *server) {
    const char *deposed = why_deposed(server, server->state->record);
    bool drained = server->commit.acknowledged == server->state->batch && !server->commit.wanted &&
                   server->holding.count == 0;
    if (deposed)
        role_stand_by(server, deposed);
    else if (server->role == ROLE_PRIMARY && server->stopping)
        role_drain(server, "the server is stopping");
    else if (server->role == ROLE_DRAINING && drained)
        role_stand_by(server, "it has handed over");
    else if (server->role == ROLE_DRAINING && (server_now_us(server) >= server->drain_until_us ||
                                               (!server->store && !replica_peer(server))))
        role_stand_by(server, "it has handed over without the last acknowledgements");
}

// Returns true if it has more to do without waiting.
bool role_decide(Server *server) {
    if (server->role == ROLE_LOADING || server->role == ROLE_INDEXING) {
        const char *deposed = why_deposed(server, server->takeover.record);
        if (deposed || server->stopping)
            role_stand_by(server, deposed ? deposed : "the server is stopping");
    }
    if (server->role == ROLE_INDEXING)
        index_step(server);
    if (server->role == ROLE_CLAIMING) {
        ChangeStatus outcome = authority_take_outcome(server);
        if (outcome == CHANGE_DONE)
            become_primary(server);
        else if (outcome == CHANGE_LOST)
            role_stand_by(server, "the record has moved on since the grant");
    }
    if (server_leads(server))
        decide_while_leading(server);
    if (server->role == ROLE_STANDBY && server->adoption.stage == ADOPTION_NONE)
        drop_stale_table(server);
    return server->role == ROLE_INDEXING;
}
