// Each thread's last reply. A plain one touches no memory but the struct.
#include "common/wire/frame.h"
#include "proto/libenq/library.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    MESSAGE_BYTES_MAX = 1 * KIB
};

typedef struct {
    enq_reply reply;
    Enq__Reply *decoded; // NULL if the reply is plain.
    bool is_durable;
    Arena arena;
    Enq__Reply raw;
    Enq__Detail raw_detail;
} LastReply;

static _Thread_local LastReply last = {.reply.message = ""};
static pthread_key_t arena_key;

static void free_arena(void *arena) {
    arena_free(arena);
}

static void create_arena_key(void) {
    REQUIRE(pthread_key_create(&arena_key, free_arena) == 0);
}

static Arena *empty_arena(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    if (!last.arena.blocks) {
        pthread_once(&once, create_arena_key);
        pthread_setspecific(arena_key, &last.arena);
    }
    arena_reset(&last.arena);
    return &last.arena;
}

static const char *string_of(Bytes bytes) {
    if (bytes.len == 0)
        return "";
    char *string = memcpy(arena_allocate(&last.arena, bytes.len + 1), bytes.data, bytes.len);
    string[bytes.len] = '\0';
    return string;
}

static enq_labels labels_of(const Enq__Labels *labels) {
    static const Enq__Labels none = ENQ__LABELS__INIT;
    labels = labels ? labels : &none;
    return (enq_labels){string_of(labels->user),        string_of(labels->client),
                        string_of(labels->transaction), string_of(labels->object),
                        string_of(labels->host),        string_of(labels->process)};
}

static const enq_row *row_of(const Enq__Row *message) {
    if (!message)
        return NULL;
    enq_row *row = arena_allocate(&last.arena, sizeof *row);
    *row = (enq_row){
        .name = string_of(message->name),
        .argument = string_of(message->argument),
        .owner = string_of(message->owner.len > 0 ? message->owner : message->update_owner),
        .update_owner = string_of(message->update_owner),
        .labels = labels_of(message->labels),
        .token = message->token,
        .granted_at_s = message->granted_at_s,
        .owner_count = message->owner_count,
        .update_count = message->update_count,
        .mode = (size_t)message->mode < strlen(MODE_LETTERS) ? MODE_LETTERS[message->mode] : '?',
        .backup = (char)(message->backup != 0),
        .time_left_ms = message->time_left_ms,
    };
    return row;
}

static void add_page(enq_reply *reply, const Enq__ListPage *page) {
    const enq_row **rows = arena_allocate(&last.arena, page->n_rows * sizeof *rows);
    for (size_t i = 0; i < page->n_rows; i++)
        rows[i] = row_of(page->rows[i]);
    reply->rows = rows;
    reply->row_count = page->n_rows;
    reply->cursor = page->cursor;
}

static void add_detail(enq_reply *reply, const Enq__Detail *detail) {
    const char **cycle = arena_allocate(&last.arena, detail->n_cycle * sizeof *cycle);
    for (size_t i = 0; i < detail->n_cycle; i++)
        cycle[i] = string_of(detail->cycle[i]);
    reply->cycle = cycle;
    reply->cycle_count = detail->n_cycle;
    reply->message = *detail->message ? detail->message : reply->message;
    reply->row = row_of(detail->notice ? detail->notice->row : detail->holder);
    reply->lock_index = detail->lock_index;
    reply->retry_after_ms = detail->retry_after_ms;
    if (detail->notice)
        reply->cause = (enq_cause)detail->notice->cause;
    if (detail->inspect && detail->inspect->list)
        add_page(reply, detail->inspect->list);
}

const enq_reply *reply_from_event(const ClientEvent *event) {
    static const enq_reply blank = {.message = ""};
    LastReply *mine = &last;
    enq_reply *reply = &mine->reply;
    *reply = blank;
    reply->kind = event->kind;
    reply->result = event->result;
    reply->call = event->call;
    reply->tag = event->tag;
    reply->token = event->token;
    reply->count = event->count;
    reply->time_left_ms = event->time_left_ms;
    reply->serial = event->serial;
    reply->state = event->state;
    if (event->result)
        reply->message = enq_result_name(event->result);
    if (event->kind == ENQ_NOTICE)
        reply->cause = ENQ_MISSED;
    mine->is_durable = event->is_durable;
    mine->decoded = NULL;
    if (event->reply.len > 0)
        mine->decoded = frame_decode(&enq__reply__descriptor, event->reply, empty_arena());
    if (mine->decoded) {
        reply->not_held = mine->decoded->not_held;
        reply->not_held_count = mine->decoded->n_not_held;
        if (mine->decoded->detail)
            add_detail(reply, mine->decoded->detail);
    }
    return reply;
}

enq_result reply_plainly(enq_result result) {
    return reply_from_event(&(ClientEvent){.result = result})->result;
}

enq_result reply_because(enq_result result, const char *format, ...) {
    char message[MESSAGE_BYTES_MAX];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    reply_plainly(result);
    empty_arena();
    last.reply.message = string_of(bytes_of_string(message));
    return result;
}

enq_result reply_unusable(void) {
    return reply_because(ENQ_LIMIT_EXCEEDED, "the process is exiting, or cannot start a thread");
}

const enq_reply *enq_last_reply(void) {
    return &last.reply;
}

void *enq_save_reply(void) {
    LastReply *saved = reallocate(NULL, sizeof *saved);
    *saved = last;
    last = (LastReply){.reply.message = ""};
    return saved;
}

void enq_restore_reply(void *saved) {
    arena_free(&last.arena);
    last = *(LastReply *)saved;
    free(saved);
}

const Enq__Reply *raw_last_reply(void) {
    Enq__Reply *raw = last.decoded;
    if (!raw) {
        raw = &last.raw;
        *raw = (Enq__Reply)ENQ__REPLY__INIT;
        raw->result = (Enq__Result)last.reply.result;
        raw->token = last.reply.token;
        raw->count = last.reply.count;
        raw->time_left_ms = last.reply.time_left_ms;
        raw->serial = last.reply.serial;
        raw->durable = last.is_durable;
    }
    if (!raw->detail) {
        last.raw_detail = (Enq__Detail)ENQ__DETAIL__INIT;
        last.raw_detail.message = (char *)last.reply.message;
        raw->detail = &last.raw_detail;
    }
    return raw;
}
