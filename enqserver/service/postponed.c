#include "enqserver/service/postponed.h"

#include "common/wire/frame.h"

#include <stdlib.h>

enum {
    SMALL_REQUEST_BYTES = 2 * KIB,
    REQUEST_NS = 500,
    DECODED_BYTE_NS = 3,
};

typedef enum {
    BACKLOG_READY,
    BACKLOG_BLOCKED, // Until a sweep or a census has ended.
    BACKLOG_SEARCHING,
} BacklogState;

struct RequestBacklog {
    Postponed *postponed;
    Client *client;
    BacklogState state;
    TAILQ_ENTRY(RequestBacklog) place;
    Fifo frames; // Each after its request's id.
    Arena arena;
    Enq__Request *first; // The first frame, decoded; NULL until its turn.
    size_t first_bytes;
    Search search;
};

void postponed_init(Postponed *postponed, Outbox *outbox, RunRequest *run, void *runner) {
    *postponed = (Postponed){outbox->context, outbox->node, outbox, run, .runner = runner};
    TAILQ_INIT(&postponed->ready);
    TAILQ_INIT(&postponed->blocked);
}

static void set_state(RequestBacklog *backlog, BacklogState state) {
    Postponed *postponed = backlog->postponed;
    if (backlog->state == BACKLOG_READY)
        TAILQ_REMOVE(&postponed->ready, backlog, place);
    else if (backlog->state == BACKLOG_BLOCKED)
        TAILQ_REMOVE(&postponed->blocked, backlog, place);
    backlog->state = state;
    if (state == BACKLOG_READY)
        TAILQ_INSERT_TAIL(&postponed->ready, backlog, place);
    else if (state == BACKLOG_BLOCKED)
        TAILQ_INSERT_TAIL(&postponed->blocked, backlog, place);
}

static void pause_if_full(const Postponed *postponed, Client *client) {
    bool is_full = client->backlog && (fifo_len(&client->backlog->frames) > BACKLOG_PAUSE_BYTES ||
                                       postponed->bytes > ALL_BACKLOG_BYTES_MAX);
    client_set_paused(client, postponed->context->files.platform, PAUSE_FOR_BACKLOG, is_full);
}

void postponed_discard(Postponed *postponed, Client *client) {
    RequestBacklog *backlog = client->backlog;
    if (!backlog)
        return;
    set_state(backlog, BACKLOG_SEARCHING);
    search_reset(postponed->node->table, &backlog->search);
    postponed->bytes -= fifo_len(&backlog->frames);
    fifo_free(&backlog->frames);
    arena_free(&backlog->arena);
    free(backlog);
    client->backlog = NULL;
}

// Packed anew, an absurd request may be too short for the memory that decoding it takes.
static bool decode_first(RequestBacklog *backlog) {
    Reader reader = reader_of(bytes_of(fifo_at(&backlog->frames, 0), fifo_len(&backlog->frames)));
    uint64_t id = reader_varint(&reader);
    backlog->first =
        frame_decode(&enq__request__descriptor, reader_bytes(&reader), &backlog->arena);
    backlog->first_bytes = fifo_len(&backlog->frames) - reader.left;
    if (!backlog->first)
        outbox_hold_result(backlog->postponed->outbox, backlog->client, id,
                           ENQ__RESULT__LIMIT_EXCEEDED, "the request has too many fields");
    return backlog->first != NULL;
}

static void drop_first(RequestBacklog *backlog) {
    Postponed *postponed = backlog->postponed;
    Client *client = backlog->client;
    search_reset(postponed->node->table, &backlog->search);
    arena_reset(&backlog->arena);
    backlog->first = NULL;
    fifo_drop(&backlog->frames, backlog->first_bytes);
    postponed->bytes -= backlog->first_bytes;
    if (fifo_len(&backlog->frames) > 0)
        set_state(backlog, BACKLOG_READY);
    else
        postponed_discard(postponed, client);
    pause_if_full(postponed, client);
}

static void run_first(void *context) {
    RequestBacklog *backlog = context;
    Postponed *postponed = backlog->postponed;
    if (postponed->run(postponed->runner, backlog->client, backlog->first, &backlog->search))
        drop_first(backlog);
    else
        set_state(backlog, backlog->search.is_running ? BACKLOG_SEARCHING : BACKLOG_BLOCKED);
}

bool postponed_has_room(const Postponed *postponed, const Enq__Request *request) {
    return postponed->bytes <= ALL_BACKLOG_BYTES_MAX ||
           enq__request__get_packed_size(request) <= SMALL_REQUEST_BYTES;
}

void postponed_add(Postponed *postponed, Client *client, const Enq__Request *request,
                   bool has_run) {
    RequestBacklog *backlog = client->backlog;
    if (!backlog) {
        backlog = client->backlog = allocate_zeroed(sizeof *backlog);
        *backlog = (RequestBacklog){postponed, client, BACKLOG_SEARCHING,
                                    .search = {run_first, .context = backlog}};
        set_state(backlog, BACKLOG_READY);
        client->relies_on_table = true;
    }
    // To give up the request that is being worked on ends that work, and one reply answers both.
    // But if it has run, the reply may be OK, and after that the client waits for a second one.
    if (!has_run && backlog->first && request->give_up && backlog->first->id == request->id) {
        backlog->first->give_up = request->give_up;
        search_reset(postponed->node->table, &backlog->search);
        set_state(backlog, BACKLOG_READY);
        return;
    }
    size_t before = fifo_len(&backlog->frames);
    buffer_put_varint(&backlog->frames.buffer, request->id);
    frame_append(&backlog->frames.buffer, &request->base);
    postponed->bytes += fifo_len(&backlog->frames) - before;
    pause_if_full(postponed, client);
}

static bool blocked_may_go_on(const Postponed *postponed) {
    return !TAILQ_EMPTY(&postponed->blocked) &&
           table_progress(postponed->node->table) != postponed->progress_seen;
}

bool postponed_has_work(const Postponed *postponed) {
    return !TAILQ_EMPTY(&postponed->ready) || blocked_may_go_on(postponed);
}

void postponed_work(Postponed *postponed) {
    const Node *node = postponed->node;
    while (blocked_may_go_on(postponed))
        set_state(TAILQ_FIRST(&postponed->blocked), BACKLOG_READY);
    postponed->progress_seen = table_progress(node->table);
    uint64_t before_ns = waiters_spent_ns(node->waiters), own_ns = 0;
    for (RequestBacklog *backlog;
         (backlog = TAILQ_FIRST(&postponed->ready)) &&
         own_ns + waiters_spent_ns(node->waiters) - before_ns < table_slice_ns(node->table);) {
        bool is_decoded = backlog->first || decode_first(backlog);
        own_ns += REQUEST_NS + backlog->first_bytes * DECODED_BYTE_NS;
        // What a report costs is not counted, so each ends the slice.
        if (is_decoded && backlog->first->body_case == ENQ__REQUEST__BODY_INSPECT)
            own_ns += table_slice_ns(node->table);
        if (is_decoded)
            run_first(backlog);
        else
            drop_first(backlog);
    }
}
