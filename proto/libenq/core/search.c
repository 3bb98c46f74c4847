// Finding the serving server. Every host is greeted side by side, and the first Welcome wins. The
// search runs while there is no connection, and beside one that has fallen silent.
#include "common/state/cluster_id.h"
#include "common/wire/frame.h"
#include "proto/libenq/core/internal.h"

#include <stdio.h>

static void note(Host *host, const char *problem, const char *cause) {
    snprintf(host->problem, sizeof host->problem, "%s%s%s", problem, *cause ? ": " : "", cause);
}

void search_close_attempt(ClientCore *core, Host *host) {
    if (host->phase != HOST_CLOSED)
        core->driver->close(core->driver, host->connection);
    host->phase = HOST_CLOSED;
}

void search_include(ClientCore *core, Host *host) {
    host->due_us = core->now_us;
    host->patience_us = PATIENCE_US_MIN;
    host->failed = host->rejected = host->is_of_other_cluster = false;
    note(host, "no answer", "");
}

void search_begin(ClientCore *core) {
    core->searching = true;
    core->search_began_us = core->now_us;
    core->hurry_at_us = core->now_us + HURRY_US;
    EACH_HOST (host, core) {
        search_include(core, host);
    }
    // Its silence may be the connection's fault, but more often it is busy.
    Host *silent = current_host(core);
    if (silent) {
        silent->due_us += MIN_OF(session_beat_interval_us(core), PATIENCE_US_MIN);
        core->round_ends_us = silent->due_us;
    }
}

void search_end(ClientCore *core) {
    core->searching = false;
    EACH_HOST (host, core) {
        search_close_attempt(core, host);
    }
}

static void forget_connection(ClientCore *core) {
    core->connection = NO_CONNECTION;
    core->session.beat_id = 0;
    core->round_ends_us = 0;
    calls_forget_connection(core);
}

void search_after_break(ClientCore *core, const char *problem) {
    Host *host = current_host(core);
    forget_connection(core);
    if (!core->searching)
        search_begin(core);
    note(host, problem, "");
    if (host->phase == HOST_CLOSED)
        host->due_us = core->now_us + REDIAL_US_MIN;
}

void search_hang_up(ClientCore *core, const char *problem) {
    core->driver->close(core->driver, core->connection);
    search_after_break(core, problem);
}

static void retry_later(ClientCore *core, Host *host) {
    uint64_t delay_us = (core->now_us - core->search_began_us) / REDIAL_DIVISOR;
    host->due_us = core->now_us + MIN_OF(MAX_OF(delay_us, REDIAL_US_MIN), REDIAL_US_MAX);
}

static bool is_hopeless(const ClientCore *core) {
    bool rejected = false;
    EACH_HOST (host, core) {
        if (!host->failed)
            return false;
        rejected |= host->rejected;
    }
    return core->connection == NO_CONNECTION &&
           (core->settings.fail_fast || (rejected && core->session.key.len == 0));
}

void search_failed(ClientCore *core, Host *host, const char *problem) {
    host->phase = HOST_CLOSED;
    host->failed = true;
    host->is_of_other_cluster = false;
    note(host, problem, "");
    retry_later(core, host);
    if (!is_hopeless(core))
        return;
    calls_time_out_all(core);
    EACH_HOST (each, core) {
        each->failed = each->rejected = false;
    }
}

// Two hosts may be one server. Hellos of one round do not take the session from each other, and a
// new round begins only when the last one's connection is given up.
static uint64_t current_round(ClientCore *core) {
    if (core->now_us >= core->round_ends_us) {
        core->round = ++core->last_round;
        core->round_ends_us = core->now_us + PATIENCE_US_MIN;
    }
    return core->round;
}

static void greet(ClientCore *core, Host *host) {
    Enq__Hello hello = ENQ__HELLO__INIT;
    hello.version = PROTOCOL_VERSION;
    hello.session_key = buffer_bytes(&core->session.key);
    hello.lease_ms = core->settings.lease_ms;
    hello.labels = (Enq__Labels *)core->settings.labels;
    hello.observe = core->settings.observe;
    hello.by_hand = core->settings.by_hand;
    hello.force = core->settings.force;
    hello.notices_seen = core->session.notices_seen;
    hello.cluster_id = core->cluster_id;
    hello.learns_hosts = learns_hosts(core);
    hello.round = host->hello_round = current_round(core);
    Enq__Request request = ENQ__REQUEST__INIT;
    request.id = next_id(core, 0);
    request.body_case = ENQ__REQUEST__BODY_HELLO;
    request.hello = &hello;

    host->phase = HOST_GREETED;
    host->hello_id = request.id;
    host->hello_sent_us = core->now_us;
    host->due_us = core->now_us + host->patience_us;
    core->frame.len = 0;
    frame_append(&core->frame, &request.base);
    core->driver->send(core->driver, host->connection, buffer_bytes(&core->frame));
}

static void attach(ClientCore *core, Host *host, Received received) {
    if (core->connection != NO_CONNECTION) {
        core->driver->close(core->driver, core->connection);
        forget_connection(core);
    }
    core->connection = (int)host->connection;
    core->round = host->hello_round;
    host->connection ^= 1;
    host->phase = HOST_CLOSED;
    search_end(core);
    if (core->settings.unasked && core->has_connected)
        events_push(&core->events, (ClientEvent){.kind = ENQ_ANSWER, .reply = received.rich});
    core->has_connected = true;
    calls_send_unsent(core);
}

static void turn_away(ClientCore *core, Host *host, const char *problem, const char *cause) {
    search_close_attempt(core, host);
    note(host, problem, cause);
    retry_later(core, host);
}

static void take_welcome(ClientCore *core, Host *host, Received received) {
    const Enq__Welcome *welcome = received.reply->detail ? received.reply->detail->welcome : NULL;
    if (core->settings.observe) {
        attach(core, host, received);
    } else if (!welcome || welcome->session_key.len == 0 || welcome->lease_ms == 0) {
        turn_away(core, host, "its Welcome is malformed", "");
    } else if (core->cluster_id != 0 && cluster_id_of(welcome->table_id) != core->cluster_id) {
        turn_away(core, host, "it belongs to another cluster", "");
    } else if (welcome->epoch < core->session.epoch) {
        turn_away(core, host, "it serves an old epoch", "");
    } else {
        session_welcomed(core, welcome, host->hello_sent_us);
        attach(core, host, received);
        known_hosts_learn(core, received.reply, true);
    }
}

// If every host belongs to another cluster, the client's own has been replaced by a new one.
static void check_cluster_remains(ClientCore *core) {
    EACH_HOST (host, core) {
        if (!host->is_of_other_cluster)
            return;
    }
    if (core->session.key.len > 0) {
        session_lose(core);
        return;
    }
    if (core->settings.cluster_id != 0)
        return;
    core->cluster_id = 0;
    search_end(core);
    search_begin(core);
}

// A host that the cluster does not name may be a load balancer, or a name of several servers. If it
// has led to a standby, the next connection may lead to the primary.
static bool may_lead_elsewhere(const ClientCore *core, const Host *host) {
    return learns_hosts(core) && !host->is_listed;
}

static void stand_by(ClientCore *core, Host *host) {
    host->phase = HOST_STANDING_BY;
    host->due_us = core->now_us + STANDBY_GREETING_US;
    if (may_lead_elsewhere(core, host) && core->has_host_list && !host->is_of_other_cluster) {
        retry_later(core, host);
        host->due_us = MAX_OF(host->due_us, core->now_us + DETOUR_US_MIN);
    }
}

// A client that reaches the servers themselves spares the standbys its handshakes.
static bool reaches_listed_host(const ClientCore *core) {
    EACH_HOST (host, core) {
        if (host->is_listed && host->phase == HOST_STANDING_BY && !host->is_of_other_cluster)
            return true;
    }
    return false;
}

static void take_hello_answer(ClientCore *core, Host *host, Received received) {
    const Enq__Reply *reply = received.reply;
    const char *cause = reply->detail ? reply->detail->message : "";
    bool has_session = core->session.key.len > 0;
    host->patience_us = PATIENCE_US_MIN;
    host->failed = host->rejected = false;
    host->is_of_other_cluster = core->cluster_id && reply->detail && reply->detail->other_cluster;
    if (reply->result == ENQ__RESULT__OK) {
        take_welcome(core, host, received);
    } else if (reply->result == ENQ__RESULT__NOT_SERVING) {
        note(host, "not serving", cause);
        known_hosts_learn(core, reply, false);
        stand_by(core, host);
        check_cluster_remains(core);
    } else if (reply->result == ENQ__RESULT__SESSION_LOST && has_session) {
        session_lose(core);
    } else {
        turn_away(core, host, "it refused the session", cause);
        if (!core->has_connected)
            calls_refuse_all(core, received);
    }
}

void search_received(ClientCore *core, Host *host, Received received) {
    const Enq__Reply *reply = received.reply;
    // A server that is full refuses before it has read the Hello.
    bool answers_hello = reply->id == host->hello_id || (reply->id == 0 && reply->result);
    if (host->phase == HOST_GREETED && answers_hello)
        take_hello_answer(core, host, received);
    else if (host->phase == HOST_STANDING_BY && reply->detail && reply->detail->now_serving)
        greet(core, host);
    else
        known_hosts_learn(core, reply, false);
}

static void hurry(ClientCore *core) {
    core->hurry_at_us = core->now_us + HURRY_US;
    EACH_HOST (host, core) {
        const char *cause =
            host->phase == HOST_CLOSED ? NULL : core->driver->hurry(core->driver, host->connection);
        if (cause)
            note(host, cause, "");
    }
}

void search_run_timers(ClientCore *core) {
    if (!core->searching)
        return;
    EACH_HOST (host, core) {
        if (host->due_us > core->now_us)
            continue;
        if (host->phase == HOST_STANDING_BY && may_lead_elsewhere(core, host)) {
            host->due_us = host->hello_sent_us + STANDBY_GREETING_US;
            if (host->due_us > core->now_us && reaches_listed_host(core))
                continue;
            search_close_attempt(core, host);
        } else if (host->phase == HOST_GREETED) {
            search_close_attempt(core, host);
            note(host, "no answer", "");
            host->patience_us = MIN_OF(host->patience_us * 2, PATIENCE_US_MAX);
        }
        if (host->phase == HOST_CLOSED)
            core->driver->dial(core->driver, host->connection);
        greet(core, host);
    }
    if (core->driver->hurry && core->now_us >= core->hurry_at_us)
        hurry(core);
}

uint64_t search_due_us(const ClientCore *core) {
    uint64_t due_us = NEVER;
    if (!core->searching)
        return due_us;
    if (core->driver->hurry)
        due_us = core->hurry_at_us;
    EACH_HOST (host, core) {
        due_us = MIN_OF(due_us, host->due_us);
    }
    return due_us;
}

static void append_text(Buffer *text, const char *part) {
    buffer_append(text, part, strlen(part));
}

void search_describe(const ClientCore *core, Buffer *text) {
    if (!core->searching || !core->settings.host_names)
        return;
    EACH_HOST (host, core) {
        append_text(text, host == core->hosts ? " (" : "; ");
        append_text(text, host->name);
        append_text(text, ": ");
        append_text(text, host->problem);
    }
    append_text(text, ")");
}
