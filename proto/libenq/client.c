// Opening and closing a client.
#include "proto/libenq/library.h"

#include <errno.h>
#include <pwd.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    DEFAULT_PORT = 3200,
    DEFAULT_TIMEOUT_MS = 10000,
    PASSWD_BYTES = 4 * KIB,
};

static bool is_set(const char *text) {
    return text && *text;
}

// The system's names come in any encoding, and a label must be UTF-8.
static Bytes keep_as_ascii(Arena *arena, const char *text) {
    Bytes kept = arena_copy(arena, bytes_of(text, strnlen(text, LABEL_BYTES_MAX)));
    for (size_t i = 0; i < kept.len; i++)
        if (kept.data[i] > '~')
            kept.data[i] = '?';
    return kept;
}

static Bytes default_user(Arena *arena) {
    char text[PASSWD_BYTES];
    struct passwd entry, *found = NULL;
    getpwuid_r(geteuid(), &entry, text, sizeof text, &found);
    if (!found)
        snprintf(text, sizeof text, "%u", (unsigned)geteuid());
    return keep_as_ascii(arena, found ? found->pw_name : text);
}

static Bytes default_host(Arena *arena) {
    char text[HOST_BYTES_MAX + 1] = "";
    gethostname(text, sizeof text - 1);
    return keep_as_ascii(arena, text);
}

void client_label_process(enq_client *client) {
    if (!client->labels_its_process)
        return;
    char text[LABEL_BYTES_MAX];
    snprintf(text, sizeof text, "%.64s[%d]", program_invocation_short_name, (int)getpid());
    client->labels.process = keep_as_ascii(&client->kept, text);
}

static void keep_labels(enq_client *client, const enq_labels *given) {
    Arena *arena = &client->kept;
    Enq__Labels *labels = &client->labels;
    *labels = labels_message(given);
    labels->client = arena_copy(arena, labels->client);
    labels->transaction = arena_copy(arena, labels->transaction);
    labels->object = arena_copy(arena, labels->object);
    labels->user = labels->user.len ? arena_copy(arena, labels->user) : default_user(arena);
    labels->host = labels->host.len ? arena_copy(arena, labels->host) : default_host(arena);
    labels->process = arena_copy(arena, labels->process);
    client->labels_its_process = labels->process.len == 0;
    client_label_process(client);
}

static enq_result find_hosts(Connections *connections, const enq_options *options,
                             const RawOptions *raw) {
    const char *problem =
        raw->socket_path
            ? hosts_local(raw->socket_path, &connections->endpoints, &connections->endpoint_count)
            : hosts_parse(is_set(options->hosts) ? options->hosts : "127.0.0.1",
                          options->port ? options->port : DEFAULT_PORT, raw->first_address,
                          &connections->endpoints, &connections->endpoint_count);
    return problem ? reply_because(ENQ_INVALID, "%s", problem) : ENQ_OK;
}

static enq_result load_certificates(Connections *connections, const enq_options *options) {
    TlsFiles files = {options->tls_ca, options->tls_certificate, options->tls_key};
    int given = is_set(files.ca) + is_set(files.cert) + is_set(files.key);
    if (given == 0)
        return ENQ_OK;
    if (given < 3)
        return reply_because(ENQ_INVALID, "TLS needs a CA, a certificate and a key");
    process_prepare_tls();
    char problem[TLS_PROBLEM_BYTES];
    connections->tls = tls_context_new(&files, ACCESS_CLIENT, problem);
    return connections->tls ? ENQ_OK : reply_because(ENQ_INVALID, "%s", problem);
}

static enq_result start(enq_client *client, const enq_options *options, const RawOptions *raw) {
    Connections *connections = &client->connections;
    server_connections_init(connections);
    for (unsigned i = 0; i < SERVER_HOSTS_MAX; i++)
        client->host_names[i] = connections->endpoints[i].label;
    client->timeout_ms = options->timeout_ms ? options->timeout_ms : DEFAULT_TIMEOUT_MS;
    client->is_observer = raw->observe || raw->socket_path;
    client->closes_at_exit = options->flags & ENQ_CLOSE_AT_EXIT;
    keep_labels(client, &options->labels);
    ClientSettings settings = {.host_count = connections->endpoint_count,
                               .host_names = client->host_names,
                               .lease_ms = options->lease_ms,
                               .labels = &client->labels,
                               .observe = client->is_observer,
                               .fail_fast = raw->fail_fast,
                               .by_hand = raw->by_hand,
                               .force = raw->force,
                               .unasked = raw->unasked,
                               .one_session = raw->one_session,
                               .cluster_id = options->cluster_id,
                               .on_doubt = options->on_doubt,
                               .doubt_context = options->doubt_context};
    client->core = connections->core =
        client_core_new(&settings, &connections->driver, since_boot_us());
    errno = pump_start(client);
    if (errno)
        return reply_because(ENQ_LIMIT_EXCEEDED, "cannot start the background thread: %s",
                             strerrordesc_np(errno));
    return reply_plainly(ENQ_OK);
}

static void free_client(enq_client *client) {
    pump_stop(client);
    server_connections_free(&client->connections);
    if (client->core)
        client_core_free(client->core);
    arena_free(&client->scratch);
    arena_free(&client->kept);
    free(client);
}

enq_result raw_open(const enq_options *options, const RawOptions *raw, enq_client **opened) {
    static const enq_options defaults = {.size = sizeof defaults};
    *opened = NULL;
    enq_options copy;
    options = options ? READ_SIZED(options, &copy, watch_context) : &defaults;
    if (!options)
        return reply_because(ENQ_INVALID, "set the options' size to sizeof(enq_options)");
    enq_client *client = allocate_zeroed(sizeof *client);
    pump_init(client, options);
    enq_result result = find_hosts(&client->connections, options, raw);
    if (!result && !raw->socket_path)
        result = load_certificates(&client->connections, options);
    if (!result)
        result = start(client, options, raw);
    if (result) {
        free_client(client);
        return result;
    }
    process_add(client);
    *opened = client;
    return ENQ_OK;
}

enq_result enq_open(const enq_options *options, enq_client **client) {
    return raw_open(options, &(RawOptions){0}, client);
}

enq_result client_say_goodbye(enq_client *client, uint32_t timeout_ms) {
    if (!pump_enter(client))
        return reply_unusable();
    client->timeout_ms = timeout_ms;
    bool must_wait = client_core_status(client->core).leaves_something;
    pump_leave(client);
    Enq__Request request = ENQ__REQUEST__INIT;
    request.body_case = ENQ__REQUEST__BODY_GOODBYE;
    enq_call call = 0;
    enq_result started = raw_start(client, &request, 0, &call);
    if (started || must_wait)
        return finish_call(client, started, &call);
    enq_flush(client);
    return reply_plainly(ENQ_OK);
}

enq_result enq_close(enq_client *client, uint32_t timeout_ms) {
    if (!client)
        return reply_plainly(ENQ_OK);
    if (client->is_halted)
        return reply_unusable();
    bool has_session = process_remove(client) && !client->is_observer;
    enq_result result =
        has_session ? client_say_goodbye(client, timeout_ms) : reply_plainly(ENQ_OK);
    free_client(client);
    return result;
}

static ClientStatus current_status(enq_client *client) {
    if (!pump_enter(client))
        return (ClientStatus){.state = ENQ_LOST, .connection = -1};
    pump_read_clock(client);
    ClientStatus status = client_core_status(client->core);
    pump_leave(client);
    return status;
}

enq_state enq_session_state(enq_client *client) {
    ClientStatus status = current_status(client);
    return status.owners_of_lost_sessions > 0 ? ENQ_LOST : status.state;
}

enq_state enq_owner_state(enq_client *client, const char *owner) {
    if (!owner) {
        ClientStatus status = current_status(client);
        return status.holding_owners > 0 ? status.state : ENQ_NO_LOCKS;
    }
    if (!pump_enter(client))
        return ENQ_LOST;
    pump_read_clock(client);
    enq_state state = client_core_owner_state(client->core, bytes_of_string(owner));
    pump_leave(client);
    return state;
}

RawSession raw_session(enq_client *client) {
    ClientStatus status = current_status(client);
    const char *server =
        status.connection < 0 ? NULL : client->host_names[status.connection / CONNECTIONS_PER_HOST];
    return (RawSession){server,          status.session, status.lease_ms,
                        status.table_id, status.epoch,   status.renewed_us};
}
