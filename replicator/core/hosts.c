#include "replicator/core/hosts.h"

#include "common/log/audit_entry.h"
#include "common/state/cluster_id.h"
#include "common/wire/frame.h"
#include "replicator/core/following.h"
#include "replicator/core/granting.h"
#include "replicator/core/membership.h"
#include "replicator/core/relaying.h"

#include <stdio.h>

#define OTHER_DEPLOYMENT                                                                           \
    "has another enq/arbiter than the table's deployment: set it back, and see `enqctl migrate --help`"

// A link may be dead without a reset ever arriving, and only a new dial finds that out.
enum {
    TIMEOUTS_BEFORE_REDIAL = 2
};

static void forget_link(Replicator *replicator, Host *host) {
    if (replicator->source.host == host)
        source_end(replicator);
    channel_free(&host->channel);
    *host = (Host){.name = host->name};
    replicator->decide_at_us = 0;
}

void host_drop(Replicator *replicator, Host *host, const char *why) {
    if (host->view.process != 0)
        LOG(replicator, WARNING, "closing the link to %s: %s", host->name, why);
    replicator->files.platform->close(replicator->files.platform, host->channel.link);
    forget_link(replicator, host);
}

void host_audit(Replicator *replicator, const Host *host, const char *action, const char *refusal) {
    AuditEntry entry = {.address = host->name, "peer", action, refusal ? "refused" : "ok"};
    audit_text(&entry, "message", bytes_of_string(refusal ? refusal : ""));
    platform_audit(replicator->files.platform, &entry);
}

void host_refuse(Host *host, const char *reason) {
    Enq__Refusal refusal = ENQ__REFUSAL__INIT;
    refusal.reason = (char *)reason;
    channel_send(&host->channel, PEER_MESSAGE(REFUSAL, refusal, &refusal));
}

bool host_is_alive(const Replicator *replicator, const Host *host) {
    return host->view.process != 0 && !channel_is_silent_for(&host->channel, &replicator->timer, 1);
}

Enq__RecordKeeper host_record_keeper(const Host *host) {
    return host->view.arbiter ? ENQ__RECORD_KEEPER__KEEPER_ARBITER
                              : ENQ__RECORD_KEEPER__KEEPER_SERVERS;
}

bool host_is_of_other_deployment(const Replicator *replicator, const Host *host) {
    const Memory *memory = &replicator->memory;
    return host->view.process != 0 && memory->active != 0 &&
           memory->keeper != ENQ__RECORD_KEEPER__KEEPER_UNKNOWN &&
           memory->keeper != host_record_keeper(host);
}

// Two servers that keep the record in different places could both change it.
static bool is_shut_out(const Replicator *replicator, const Host *host) {
    const Memory *memory = &replicator->memory;
    return (memory->is_replica || host->view.record.replica == memory->identity) &&
           host_is_of_other_deployment(replicator, host);
}

bool host_is_of_other_cluster(const Replicator *replicator, const Host *host) {
    const Memory *memory = &replicator->memory;
    return memory->is_replica && memory->active != 0 &&
           clusters_differ(memory->table_id, host->view.record.table_id);
}

// A tie changes nothing, so the loss of a host neither stops a cluster nor starts a stranger.
bool hosts_show_it_is_at_home(Replicator *replicator) {
    unsigned own = 0, strangers = 0;
    EACH_HOST (replicator, host) {
        if (host_is_of_other_cluster(replicator, host))
            strangers++;
        else
            own += host->view.record.table_id != 0;
    }
    if (strangers != own || strangers == 0)
        replicator->is_at_home = strangers <= own;
    return replicator->is_at_home;
}

bool host_is_asking(const Replicator *replicator, const Host *host) {
    return host_is_alive(replicator, host) && host->view.asks && !is_shut_out(replicator, host) &&
           host->view.grant_seen >= host->grant_sent;
}

void hosts_drop_silent(Replicator *replicator) {
    const LinkTimer *timer = &replicator->timer;
    EACH_HOST (replicator, host) {
        bool is_grantee =
            host->view.process != 0 && host->view.process == replicator->memory.grantee_process;
        uint64_t timeout_us = is_grantee ? granting_patience_us(replicator)
                                         : channel_timeout_us(&host->channel, timer);
        if (host->channel.link &&
            timer_silence_us(timer, host->channel.heard_us) >= TIMEOUTS_BEFORE_REDIAL * timeout_us)
            host_drop(replicator, host, "the server is silent");
    }
}

uint64_t hosts_token_floor(Replicator *replicator) {
    uint64_t floor = MAX_OF(replicator->timer.now.wall_us, replicator->memory.token_ceiling);
    EACH_HOST (replicator, host) {
        floor = MAX_OF(floor, host->view.token_ceiling);
    }
    return floor;
}

uint32_t hosts_longest_lease_ms(Replicator *replicator) {
    uint32_t longest_ms = replicator->memory.longest_lease_ms;
    EACH_HOST (replicator, host) {
        longest_ms = MAX_OF(longest_ms, host->view.longest_lease_ms);
    }
    return longest_ms;
}

static void send_waiting(void *context) {
    Replicator *replicator = context;
    EACH_HOST (replicator, host) {
        channel_send_waiting(&host->channel);
    }
}

Keepalive hosts_keepalive(Replicator *replicator) {
    return (Keepalive){send_waiting, replicator, timer_interval_us(&replicator->timer)};
}

// `standby_problem` has room for REASON_BYTES.
static void describe_problems(Replicator *replicator, Enq__ReplicatorView *view,
                              char *standby_problem) {
    const char *of_directory = state_dir_problem(replicator->dir);
    const char *of_backup = backup_problem(replicator->backup);
    if (of_directory || of_backup)
        view->disk_problem = (char *)(of_directory ? of_directory : of_backup);
    view->backup_fails = of_backup != NULL;
    EACH_HOST (replicator, host) {
        const char *problem =
            is_shut_out(replicator, host) ? OTHER_DEPLOYMENT : host->view.disk_problem;
        if (host_is_of_other_cluster(replicator, host))
            problem = OTHER_CLUSTER_ADVICE;
        if (problem[0] && host->view.grant == 0 &&
            snprintf(standby_problem, REASON_BYTES, "the standby at %s %s", host->name, problem) >
                0)
            view->standby_problem = standby_problem;
    }
}

Enq__Upkeep *replicator_upkeep(Replicator *replicator, Arena *arena) {
    Enq__Upkeep *upkeep = upkeep_message(replicator->files.platform->upkeep, arena);
    EACH_HOST (replicator, host) {
        upkeep_include(upkeep, host->view.expiry_s, "server", host->name, arena);
    }
    return upkeep;
}

void hosts_send_views(Replicator *replicator, bool ping) {
    const Memory *memory = &replicator->memory;
    const State *copy = replicator->copy;
    Enq__Record prepared = record_message(memory->prepared);
    Enq__Record inherited = record_message(memory->inherited);
    Enq__Record successor = record_message(memory->successor);
    Enq__Record copy_record = record_message(copy ? copy->record : (Record){0});
    Enq__ReplicatorView view = ENQ__REPLICATOR_VIEW__INIT;
    view.version = REPLICATION_VERSION;
    view.process = replicator->process;
    view.host = (char *)replicator->settings.host;
    view.identity = memory->identity;
    view.replica = memory->is_replica;
    view.table_id = memory->table_id;
    view.granted = memory->granted;
    view.active = memory->active;
    view.prepared = &prepared;
    view.inherited = &inherited;
    view.successor = &successor;
    view.copy = &copy_record;
    view.batch = copy ? copy->batch : 0;
    view.locks = copy ? records_row_count(copy->records) : 0;
    Enq__StandbyStatus standbys[SERVER_HOSTS_MAX], *listed[SERVER_HOSTS_MAX];
    view.standbys = listed;
    EACH_HOST (replicator, host) {
        if (!host_is_asking(replicator, host))
            continue;
        listed[view.n_standbys] = &standbys[view.n_standbys];
        relaying_describe(replicator, host, listed[view.n_standbys++]);
    }
    view.token_ceiling = memory->token_ceiling;
    if (replicator->settings.hosts_for_clients)
        view.hosts = (char *)replicator->settings.hosts_for_clients;
    view.acknowledges = memory->is_replica && memory->active == memory->granted &&
                        replicator->source.host && !replicator->source.incoming;
    view.loss = replicator->loss;
    view.leaving = replicator->leaving;
    view.longest_lease_ms = memory->longest_lease_ms;
    Enq__SharedSettings settings = ENQ__SHARED_SETTINGS__INIT;
    settings.failover_timeout_ms = replicator->settings.failover_timeout_ms;
    settings.max_lease_ms = replicator->settings.max_lease_ms;
    settings.server_host_count = (uint32_t)replicator->settings.server_host_count;
    settings.replicator_port = replicator->settings.replicator_port;
    view.settings = &settings;
    Arena arena = {0};
    view.upkeep = replicator_upkeep(replicator, &arena);
    char standby_problem[REASON_BYTES];
    describe_problems(replicator, &view, standby_problem);
    EACH_HOST (replicator, host) {
        view.recovers = host == replicator->recovery.invited;
        view.waiting_for = is_shut_out(replicator, host) ? "this server " OTHER_DEPLOYMENT
                                                         : replicator->waiting_for;
        if (host->channel.link)
            channel_send_view(&host->channel, PEER_MESSAGE(REPLICATOR, replicator, &view), ping);
    }
    arena_free(&arena);
}

void replicator_connected(Replicator *replicator, size_t host, Link *link) {
    forget_link(replicator, &replicator->hosts[host]);
    replicator->hosts[host].channel = (Channel){.platform = replicator->files.platform,
                                                .link = link,
                                                .heard_us = replicator->timer.now.steady_us};
}

void replicator_dial_refused(Replicator *replicator, size_t host) {
    if (!replicator->hosts[host].refused)
        replicator->decide_at_us = 0;
    replicator->hosts[host].refused = true;
}

void replicator_disconnected(Replicator *replicator, size_t host) {
    if (replicator->hosts[host].view.process != 0)
        LOG(replicator, INFO, "the link to %s broke", replicator->hosts[host].name);
    forget_link(replicator, &replicator->hosts[host]);
}

void replicator_heard(Replicator *replicator, size_t host) {
    uint64_t now_us = replicator->timer.now.steady_us;
    replicator->hosts[host].channel.heard_us = now_us;
    if (replicator->hosts[host].view.process == replicator->memory.grantee_process) {
        replicator->grantee_heard_us = now_us;
        replicator->grantee_timeout_us = replicator->hosts[host].channel.peer_timeout_us;
    }
}

static void on_view(Replicator *replicator, Host *host, const Enq__ServerView *view) {
    if (view->version != REPLICATION_VERSION || view->process == 0) {
        LOG(replicator, ERROR, "the server at %s speaks replication version %u, not %d", host->name,
            view->version, REPLICATION_VERSION);
        host_drop(replicator, host, "its version is not supported");
        return;
    }
    if (host->view.process == 0)
        LOG(replicator, INFO, "connected to the server at %s", host->name);
    host->view = (ServerView){
        .process = view->process,
        .shares_machine = strcmp(view->host, replicator->settings.host) == 0,
        .record = record_from(view->record),
        .table = record_from(view->table),
        .grant = view->grant,
        .grant_seen = view->grant_seen,
        .asks = view->asks,
        .has_spare = view->has_spare,
        .arbiter = view->arbiter,
        .may_have_forgotten = view->may_have_forgotten,
        .token_ceiling = view->token_ceiling,
        .longest_lease_ms = view->longest_lease_ms,
        .expiry_s = view->expiry_s,
    };
    snprintf(host->view.disk_problem, REASON_BYTES, "%s", view->disk_problem);
    host->channel.peer_timeout_us = view->failover_timeout_ms * US_PER_MS;
    relaying_on_view(replicator, host, view);
    membership_on_view(replicator, host);
    replicator->decide_at_us = 0;
}

static void dispatch(Replicator *replicator, Host *host, const Enq__PeerMessage *message,
                     Bytes payload) {
    // What a server streamed before it learnt that it is not followed is dropped.
    bool followed = replicator->source.host == host;
    switch (message->body_case) {
    case ENQ__PEER_MESSAGE__BODY_BATCH:
        if (followed)
            following_on_batch(replicator, message->batch, payload);
        break;
    case ENQ__PEER_MESSAGE__BODY_CHUNK:
        if (followed)
            following_on_chunk(replicator, message->chunk);
        break;
    case ENQ__PEER_MESSAGE__BODY_AUDIT:
        if (followed)
            following_on_audit(replicator);
        break;
    case ENQ__PEER_MESSAGE__BODY_SERVER:
        on_view(replicator, host, message->server);
        break;
    case ENQ__PEER_MESSAGE__BODY_STREAM:
        following_on_stream(replicator, host, message->stream);
        break;
    case ENQ__PEER_MESSAGE__BODY_PREPARE:
        if (is_shut_out(replicator, host))
            host_refuse(host, "this server " OTHER_DEPLOYMENT);
        else
            membership_on_prepare(replicator, host, message->prepare);
        break;
    case ENQ__PEER_MESSAGE__BODY_RETIRE:
        if (is_shut_out(replicator, host))
            host_refuse(host, "this server " OTHER_DEPLOYMENT);
        else
            membership_on_retire(replicator, host, message->retire);
        break;
    case ENQ__PEER_MESSAGE__BODY_WAITING:
        break;
    default:
        host_drop(replicator, host, "it sent a message that no server sends");
    }
}

void replicator_frame(Replicator *replicator, size_t host, Bytes payload) {
    if (replicator->stopping)
        return;
    Host *sender = &replicator->hosts[host];
    const Enq__PeerMessage *message =
        frame_decode(&enq__peer_message__descriptor, payload, &replicator->arena);
    if (message &&
        (sender->view.process != 0 || message->body_case == ENQ__PEER_MESSAGE__BODY_SERVER))
        dispatch(replicator, sender, message, payload);
    else
        host_drop(replicator, sender, "it sent a malformed message");
    replicator_heard(replicator, host);
    arena_reset(&replicator->arena);
}
