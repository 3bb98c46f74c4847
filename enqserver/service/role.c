#include "enqserver/service/role.h"

#include "enqserver/service/quarantine.h"

#include <stdlib.h>

#define MOVE(role) (1U << (role))

static const unsigned legal_moves[ROLE_COUNT] = {
    [ROLE_STANDBY] = MOVE(ROLE_LOADING) | MOVE(ROLE_INDEXING),
    [ROLE_LOADING] = MOVE(ROLE_INDEXING) | MOVE(ROLE_STANDBY),
    [ROLE_INDEXING] = MOVE(ROLE_CLAIMING) | MOVE(ROLE_STANDBY),
    [ROLE_CLAIMING] = MOVE(ROLE_PRIMARY) | MOVE(ROLE_STANDBY),
    [ROLE_PRIMARY] = MOVE(ROLE_DRAINING) | MOVE(ROLE_STANDBY),
    [ROLE_DRAINING] = MOVE(ROLE_STANDBY),
};

static void move(Roles *roles, Role role, const char *why) {
    Node *node = roles->node;
    REQUIRE(legal_moves[node->role] & MOVE(role));
    node->role = role;
    if (node->serving)
        connections_announce_outage(roles->connections);
    node->serving = false;
    decide_soon(roles->context);
    if (why)
        LOG(roles->context, ROLE, INFO, "%s: %s", role_name(role), why);
}

typedef struct {
    State *state;
    Table *table;
} Remains;

static void free_table(State *state, Table *table) {
    table_free(table);
    state_free(state);
}

static void free_remains(void *context) {
    Remains *remains = context;
    free_table(remains->state, remains->table);
    free(remains);
}

void role_discard(Roles *roles, State *state, Table *table) {
    if (!state)
        return;
    Remains *remains = allocate_zeroed(sizeof *remains);
    *remains = (Remains){state, table};
    Disk *disk = roles->context->files.disk;
    disk->in_background(disk, free_remains, NULL, remains);
}

void roles_free(Roles *roles) {
    waiters_free(roles->node->waiters);
    free_table(roles->takeover.incoming, roles->takeover.table);
    free_table(roles->node->state, roles->node->table);
}

static void forget_batches(Roles *roles) {
    commit_reset(roles->commit);
    roles->node->second_copy->restart(roles->node->second_copy);
}

void role_replace_table(Roles *roles, State *state) {
    Node *node = roles->node;
    role_discard(roles, node->state, node->table);
    node->state = state;
    node->table = NULL;
    forget_batches(roles);
}

void role_take_over(Roles *roles, Record record, Role first) {
    roles->takeover = (Takeover){record, .since_us = now_us(roles->context)};
    move(roles, first, NULL);
}

void role_loaded(Roles *roles, State *incoming, Table *table) {
    roles->takeover.incoming = incoming;
    roles->takeover.table = table;
    move(roles, ROLE_INDEXING, NULL);
}

bool role_index_step(Roles *roles) {
    Takeover *takeover = &roles->takeover;
    const State *state = takeover->incoming ? takeover->incoming : roles->node->state;
    Table **table = takeover->incoming ? &takeover->table : &roles->node->table;
    if (!*table)
        *table = table_new(state->records, random_number(roles->context));
    TableIndexStatus status = table_index_step(*table);
    if (status == TABLE_INDEX_INCONSISTENT)
        platform_fail(roles->context->files.platform,
                      "the table names records that it does not hold");
    if (status == TABLE_INDEX_DONE)
        move(roles, ROLE_CLAIMING, NULL);
    return status == TABLE_INDEX_DONE;
}

// Once the usual lease has been granted it stays covered, so that such sessions need no disk.
static uint32_t longest_lease_ms(const Roles *roles, uint32_t so_far_ms) {
    uint32_t kept_ms = MIN_OF(so_far_ms, roles->context->settings.lease_ms);
    uint32_t needed_ms = quarantine_needed_ms(roles->node->state);
    return MAX_OF(kept_ms, needed_ms);
}

void role_keep_granted_table(Roles *roles) {
    Takeover *takeover = &roles->takeover;
    if (takeover->incoming) {
        role_replace_table(roles, takeover->incoming);
        roles->node->table = takeover->table;
    }
    takeover->incoming = NULL;
    takeover->table = NULL;
    roles->node->state->record = takeover->record;
}

void role_become_primary(Roles *roles, uint32_t known_lease_ms) {
    Context *context = roles->context;
    Node *node = roles->node;
    role_keep_granted_table(roles);
    uint64_t since_us = roles->takeover.since_us;
    roles->takeover = (Takeover){0};
    const State *state = node->state;
    commit_reset(roles->commit);
    TableService service = requests_table_service(roles->requests);
    table_serve(node->table, &service);
    node->waiters =
        waiters_new(node->table, random_number(context), requests_finish_wait, roles->requests);
    waiters_set_quarantined(node->waiters, state->quarantine_ms > 0);
    live_sessions_begin(roles->live);
    node->longest_lease_ms = longest_lease_ms(roles, known_lease_ms);
    roles->takeovers++;
    move(roles, ROLE_PRIMARY, NULL);
    LOG(context, ROLE, INFO,
        "primary: took over table %016" PRIx64 " in epoch %" PRIu64 ", with %" PRIu64
        " locks, in %" PRIu64 " ms",
        state->record.table_id, state->record.epoch, records_row_count(state->records),
        (now_us(context) - since_us) / US_PER_MS);
}

void role_review_leases(Roles *roles) {
    Node *node = roles->node;
    const ServerSettings *settings = &roles->context->settings;
    if (node_leads(node) && node->longest_lease_ms > settings->lease_ms &&
        now_us(roles->context) >= node->lease_needed_until_us)
        node->longest_lease_ms = longest_lease_ms(roles, node->longest_lease_ms);
}

void role_drain(Roles *roles, const char *why) {
    roles->commit->wanted = true;
    roles->drain_until_us = after_timeouts(roles->context, 1);
    move(roles, ROLE_DRAINING, why);
}

void role_hand_over_if_due(Roles *roles, bool second_copy_is_reachable) {
    const Node *node = roles->node;
    bool drained = roles->commit->acknowledged == node->state->batch && !roles->commit->wanted &&
                   roles->outbox->holding.count == 0;
    if (node->role == ROLE_PRIMARY && roles->context->stopping)
        role_drain(roles, "the server is stopping");
    else if (node->role == ROLE_DRAINING && drained)
        role_stand_by(roles, "it has handed over");
    else if (node->role == ROLE_DRAINING &&
             (now_us(roles->context) >= roles->drain_until_us || !second_copy_is_reachable))
        role_stand_by(roles, "it has handed over without the last acknowledgements");
}

void role_stand_by(Roles *roles, const char *why) {
    Node *node = roles->node;
    if (node_leads(node)) {
        verification_abandon(roles->verification);
        connections_dismiss(roles->connections);
        waiters_free(node->waiters);
        node->waiters = NULL;
        live_sessions_end(roles->live);
        commit_seal(roles->commit);
        forget_batches(roles);
    }
    role_discard(roles, roles->takeover.incoming, roles->takeover.table);
    roles->takeover = (Takeover){0};
    move(roles, ROLE_STANDBY, why);
}

void role_update_serving(Roles *roles, bool second_copy_acknowledges) {
    Node *node = roles->node;
    bool serving = node->role == ROLE_PRIMARY && second_copy_acknowledges;
    if (serving == node->serving)
        return;
    node->serving = serving;
    if (serving) {
        LOG(roles->context, ROLE, INFO, "serving in epoch %" PRIu64, node->state->record.epoch);
        connections_announce_service(roles->connections);
    } else {
        LOG(roles->context, ROLE, WARNING, "not serving: %s",
            node_why_not_serving(node, roles->context));
        connections_announce_outage(roles->connections);
    }
}
