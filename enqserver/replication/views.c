#include "enqserver/replication/views.h"

#include "common/state/cluster_id.h"
#include "enqserver/replication/placement.h"

#include <stdio.h>

// A grant that the record does not allow would only be given back, and granted again.
bool views_asks(const Views *views, const Peer *peer) {
    return views->node->role == ROLE_STANDBY && !views->context->stopping &&
           views->adoption->stage == ADOPTION_NONE && authority_is_sound(views->authority) &&
           !authority_disk_obstacle(views->authority) && peer_may_grant(views->peers, peer);
}

static uint64_t grant_held_from(const Views *views, const Peer *peer) {
    Record held = {0};
    if (adoption_has_begun(views->adoption) && peer->view.identity == views->adoption->spare)
        held = views->adoption->recovers ? held : views->adoption->wanted;
    else if (node_leads(views->node))
        held = views->node->state->record;
    else if (views->node->role != ROLE_STANDBY)
        held = views->takeover->record;
    return held.replica == peer->view.identity ? held.epoch : 0;
}

void views_send(const Views *views, bool ping) {
    Enq__Record record = record_message(views->authority->record);
    Enq__Record table =
        record_message(views->node->state ? views->node->state->record : (Record){0});
    Enq__ServerView view = ENQ__SERVER_VIEW__INIT;
    view.version = REPLICATION_VERSION;
    view.process = views->process;
    view.host = (char *)views->context->settings.host;
    view.record = &record;
    view.table = &table;
    view.arbiter = views->authority->arbiter != NULL;
    view.may_have_forgotten = views->authority->may_have_forgotten;
    view.token_ceiling = views->authority->token_ceiling;
    view.longest_lease_ms = node_leads(views->node) ? views->node->longest_lease_ms
                                                    : views->authority->longest_lease_ms;
    view.batch = views->warm->reported_batch;
    view.failover_timeout_ms = views->context->settings.failover_timeout_ms;
    const Upkeep *upkeep = views->context->files.platform->upkeep;
    view.expiry_s = upkeep ? upkeep->own.at_s : 0;
    if (state_dir_problem(views->authority->dir))
        view.disk_problem = (char *)state_dir_problem(views->authority->dir);
    EACH_PEER (views->peers, peer) {
        // Until it is known who listens, "no grant" would be read as a hand-over.
        if (peer->view.identity == 0)
            continue;
        view.grant = grant_held_from(views, peer);
        view.grant_seen = peer->grant_seen;
        view.asks = views_asks(views, peer);
        view.has_spare = placement_has_spare_for(views->peers, peer) ||
                         (adoption_has_begun(views->adoption) && !views->adoption->recovers);
        view.streams_seen = peer->streams_seen;
        view.warmth = warm_copy_warmth(views->warm, peer);
        channel_send_view(&peer->channel, PEER_MESSAGE(SERVER, server, &view), ping);
    }
}

// Without an arbiter, the record reaches the other server hosts through the replicators. Epochs
// count only within one cluster.
static void follow_record(const Views *views, const Enq__ReplicatorView *view) {
    Authority *authority = views->authority;
    Record record = authority->record;
    Record active = {view->table_id, view->replica ? view->active : 0, view->identity};
    Record successor = record_from(view->successor);
    bool disowned = record.epoch != 0 && record.replica == 0;
    if (clusters_differ(record.table_id, view->table_id))
        return;
    if (authority->arbiter) {
        if (active.epoch > record.epoch && authority->problem[0] == '\0')
            authority->call_at_us = 0;
    } else if (active.epoch > record.epoch) {
        record = active;
    } else if (successor.epoch > record.epoch && !disowned) {
        record = successor;
    }
    // Only the replica of the present epoch can know that the longest lease has ended.
    uint32_t lease_ms = authority->longest_lease_ms;
    if (view->replica)
        lease_ms = record_equal(active, record) ? view->longest_lease_ms
                                                : MAX_OF(lease_ms, view->longest_lease_ms);
    authority_learn_all(authority, record, view->token_ceiling, lease_ms);
    if (view->acknowledges && record_equal(active, authority->record))
        authority_trust_record(authority);
}

void views_on_view(const Views *views, Peer *peer, const Enq__ReplicatorView *view) {
    bool is_greeting = peer->view.identity == 0;
    // A replicator stops following when it changes its part, or gets ready to.
    Record prepared = record_from(view->prepared);
    if ((bool)view->replica != peer->view.is_replica || prepared.epoch > peer->view.prepared.epoch)
        feed_stop(peer);
    peer->view = (ReplicatorView){
        .identity = view->identity,
        .is_replica = view->replica,
        .table_id = view->table_id,
        .granted = view->granted,
        .active = view->active,
        .prepared = prepared,
        .inherited = record_from(view->inherited),
        .copy = record_from(view->copy),
        .batch = view->batch,
        .locks = view->locks,
        .standbys = MIN_OF(view->n_standbys, SERVER_HOSTS_MAX),
        .loss = view->loss,
        .recovers = view->recovers,
        .leaving = view->leaving,
        .backup_fails = view->backup_fails,
        .settings = ENQ__SHARED_SETTINGS__INIT,
    };
    for (uint32_t index = 0; index < peer->view.standbys; index++) {
        const Enq__StandbyStatus *told = view->standbys[index];
        Standby *standby = &peer->view.standby_list[index];
        *standby = (Standby){"", told->warmth, told->lag_batches, told->lag_bytes, told->expiry_s};
        snprintf(standby->address, sizeof standby->address, "%s", told->address);
    }
    if (view->settings) {
        peer->view.settings.failover_timeout_ms = view->settings->failover_timeout_ms;
        peer->view.settings.max_lease_ms = view->settings->max_lease_ms;
        peer->view.settings.server_host_count = view->settings->server_host_count;
        peer->view.settings.replicator_port = view->settings->replicator_port;
        peer->view.settings.hosts = peer->view.hosts;
    }
    upkeep_read(&peer->view.upkeep, view->upkeep);
    peer->refuses_to_retire &= view->disk_problem[0] != '\0';
    peer->channel.peer_timeout_us = peer->view.settings.failover_timeout_ms * US_PER_MS;
    snprintf(peer->view.disk_problem, REASON_BYTES, "%s", view->disk_problem);
    snprintf(peer->view.standby_problem, REASON_BYTES, "%s", view->standby_problem);
    snprintf(peer->view.host, sizeof peer->view.host, "%s", view->host);
    snprintf(peer->view.hosts, sizeof peer->view.hosts, "%s", view->hosts);
    snprintf(peer->view.waiting_for, sizeof peer->view.waiting_for, "%s", view->waiting_for);
    // A replicator takes no other message before the first view, not even a ping.
    if (is_greeting)
        views_send(views, false);
    follow_record(views, view);
}
