#include "enqserver/inspect/trace.h"

#include "common/listing/filter.h"
#include "common/wire/frame.h"

#include <stdlib.h>

enum {
    QUEUED_PLACES = 1021,
    QUIET_TICKS_MAX = 5,
    LABELS_BYTES_MAX = 6 * (LABEL_BYTES_MAX + 3),
};

typedef struct {
    Arena arena;
    size_t count;
    size_t timed; // The events before this one know their time taken.
    Enq__TraceEvent *events[TRACE_EVENTS_PER_TICK_MAX];
    uint64_t judged_us[TRACE_EVENTS_PER_TICK_MAX];
} Gathering;

// The event of a request in the queue, kept to describe its end.
typedef struct {
    Ticket ticket;
    Buffer event; // Empty if the place is free.
} Queued;

struct Tracer {
    Client *client;
    Arena request_arena;
    const Enq__TraceRequest *request;
    uint64_t dropped;
    unsigned quiet_ticks;
    Gathering *filling, *settling;
    Gathering gatherings[2];
    Queued queued[QUEUED_PLACES];
};

// ---- Starting and stopping ----

static void tracer_free(Tracer *tracer) {
    for (size_t i = 0; i < QUEUED_PLACES; i++)
        buffer_free(&tracer->queued[i].event);
    arena_free(&tracer->filling->arena);
    arena_free(&tracer->settling->arena);
    arena_free(&tracer->request_arena);
    free(tracer);
}

void tracers_free(Tracers *tracers) {
    while (tracers->count > 0)
        tracer_free(tracers->all[--tracers->count]);
    buffer_free(&tracers->labels);
}

void trace_stop(Tracers *tracers, Client *client) {
    for (size_t i = 0; i < tracers->count; i++) {
        if (tracers->all[i]->client == client) {
            tracer_free(tracers->all[i]);
            tracers->all[i] = tracers->all[--tracers->count];
            return;
        }
    }
}

static Tracer *tracer_new(Client *client, const Enq__TraceRequest *request) {
    Tracer *tracer = allocate_zeroed(sizeof *tracer);
    tracer->client = client;
    tracer->filling = &tracer->gatherings[0];
    tracer->settling = &tracer->gatherings[1];
    Buffer packed = {0};
    message_append(&packed, &request->base);
    tracer->request = frame_decode(&enq__trace_request__descriptor, buffer_bytes(&packed),
                                   &tracer->request_arena);
    buffer_free(&packed);
    return tracer;
}

void trace_start(Tracers *tracers, Client *client, const Enq__TraceRequest *request,
                 const Answer *answer) {
    const char *problem = filter_problem(request->filter);
    if (problem) {
        answer_refuse(answer, ENQ__RESULT__INVALID, problem);
        return;
    }
    trace_stop(tracers, client);
    if (tracers->count == TRACERS_MAX) {
        answer_refuse(answer, ENQ__RESULT__LIMIT_EXCEEDED, "too many traces are running");
        return;
    }
    Tracer *tracer = tracer_new(client, request);
    if (tracer->request) {
        tracers->all[tracers->count++] = tracer;
    } else {
        tracer_free(tracer);
        answer_refuse(answer, ENQ__RESULT__INVALID, "the trace request has too many fields");
    }
}

// ---- Gathering ----

// A request as a trace sees it.
typedef struct {
    Enq__TraceEvent__Kind kind;
    FilterSubject subject;
    const Enq__LockRequest *locks; // Or NULL.
} Outline;

static Bytes labels_of(Buffer *scratch, const Inspection *inspection, uint32_t number,
                       const Enq__Labels *own) {
    const Session *session =
        inspection->state ? sessions_get(&inspection->state->sessions, number) : NULL;
    Bytes labels = session ? session->profile.labels : bytes_of(NULL, 0);
    if (!own || enq__labels__get_packed_size(own) > LABELS_BYTES_MAX)
        return labels;
    scratch->len = 0;
    buffer_append(scratch, labels.data, labels.len);
    message_append(scratch, &own->base);
    return buffer_bytes(scratch);
}

static Outline outline_of(const Enq__Request *request) {
    if (request->body_case == ENQ__REQUEST__BODY_RELEASE)
        return (Outline){ENQ__TRACE_EVENT__KIND__RELEASE,
                         .subject = {.owner = request->release->owner,
                                     .update_owner = request->release->update_owner}};
    if (request->body_case == ENQ__REQUEST__BODY_HAND_OVER)
        return (Outline){ENQ__TRACE_EVENT__KIND__HAND_OVER,
                         .subject = {.update_owner = request->hand_over->update_owner}};
    const Enq__LockRequest *locks = request->lock;
    return (Outline){locks->n_locks > 0 ? ENQ__TRACE_EVENT__KIND__LOCK
                                        : ENQ__TRACE_EVENT__KIND__UNLOCK,
                     {.owner = locks->owner, .update_owner = locks->update_owner},
                     locks};
}

static size_t lock_count(const Outline *outline) {
    return outline->locks ? outline->locks->n_locks + outline->locks->n_unlocks : 0;
}

static const Enq__Lock *lock_at(const Enq__LockRequest *request, size_t index) {
    return index < request->n_locks ? request->locks[index]
                                    : request->unlocks[index - request->n_locks];
}

// Sets *shown to the first lock that matches, if the request has locks.
static bool outline_matches(const Enq__Filter *filter, const Outline *outline,
                            const Enq__Lock **shown) {
    FilterSubject subject = outline->subject;
    for (size_t i = 0; i < MIN_OF(lock_count(outline), LOCKS_PER_REQUEST_MAX); i++) {
        *shown = lock_at(outline->locks, i);
        subject.name = (*shown)->name;
        subject.argument = (*shown)->argument;
        if (filter_matches(filter, &subject))
            return true;
    }
    return lock_count(outline) == 0 && filter_matches(filter, &subject);
}

static bool wants(const Tracer *tracer, const Verdict *verdict) {
    return !tracer->request->refusals_only || !verdict || verdict->result != ENQ__RESULT__OK;
}

static bool has_room(Tracer *tracer) {
    bool room = tracer->filling->count < TRACE_EVENTS_PER_TICK_MAX;
    tracer->dropped += !room;
    return room;
}

static void gather(Gathering *gathering, Instant now, Enq__TraceEvent *event,
                   const Verdict *verdict) {
    event->at_us = now.wall_us;
    event->queued = !verdict;
    if (verdict) {
        event->result = verdict->result;
        event->token = verdict->token;
        event->holder = verdict->holder ? row_message(verdict->holder, &gathering->arena) : NULL;
    }
    gathering->judged_us[gathering->count] = now.steady_us;
    gathering->events[gathering->count++] = event;
}

static Enq__TraceEvent *event_new(const Outline *outline, Ticket ticket, const Enq__Lock *shown,
                                  Arena *arena) {
    Enq__TraceEvent *event = message_new(&enq__trace_event__descriptor, arena);
    event->kind = outline->kind;
    event->session = ticket.session;
    event->owner = bounded_copy(outline->subject.owner, arena);
    event->update_owner = bounded_copy(outline->subject.update_owner, arena);
    event->labels = frame_decode(&enq__labels__descriptor, outline->subject.labels, arena);
    event->lock = shown ? lock_copy(shown, arena) : NULL;
    event->lock_count = lock_count(outline);
    return event;
}

static Queued *place_of(Tracer *tracer, Ticket ticket) {
    uint64_t sender =
        ticket.session ? ticket.session : (uintptr_t)ticket.client / sizeof(max_align_t);
    return &tracer->queued[(sender + (uint64_t)ticket.reply_slot * 613) % QUEUED_PLACES];
}

static void remember_queued(Tracer *tracer, Ticket ticket, const Enq__TraceEvent *event) {
    Queued *place = place_of(tracer, ticket);
    bool same_slot = ticket_has_same_sender(place->ticket, ticket) &&
                     place->ticket.reply_slot == ticket.reply_slot;
    tracer->dropped += place->event.len > 0 && !same_slot;
    place->ticket = ticket;
    place->event.len = 0;
    message_append(&place->event, &event->base);
}

void trace_request(Tracers *tracers, const Inspection *inspection, Ticket ticket,
                   const Enq__Request *request, const Verdict *verdict) {
    Outline outline = outline_of(request);
    outline.subject.labels = labels_of(&tracers->labels, inspection, ticket.session,
                                       outline.locks ? outline.locks->labels : NULL);
    for (size_t i = 0; i < tracers->count; i++) {
        Tracer *tracer = tracers->all[i];
        const Enq__Lock *shown = NULL;
        if (!wants(tracer, verdict) ||
            !outline_matches(tracer->request->filter, &outline, &shown) || !has_room(tracer))
            continue;
        if (verdict && verdict->holder && verdict->lock_index < lock_count(&outline))
            shown = lock_at(outline.locks, verdict->lock_index);
        Enq__TraceEvent *event = event_new(&outline, ticket, shown, &tracer->filling->arena);
        gather(tracer->filling, inspection->now, event, verdict);
        if (!verdict)
            remember_queued(tracer, ticket, event);
    }
}

void trace_waiter_finished(Tracers *tracers, const Inspection *inspection, Ticket ticket,
                           const Verdict *verdict, uint64_t waited_us) {
    for (size_t i = 0; i < tracers->count; i++) {
        Tracer *tracer = tracers->all[i];
        Queued *place = place_of(tracer, ticket);
        if (place->event.len == 0 || !ticket_has_same_sender(place->ticket, ticket) ||
            place->ticket.id != ticket.id)
            continue;
        if (has_room(tracer)) {
            Enq__TraceEvent *event =
                frame_decode(&enq__trace_event__descriptor, buffer_bytes(&place->event),
                             &tracer->filling->arena);
            event->took_us = waited_us;
            gather(tracer->filling, inspection->now, event, verdict);
        }
        place->event.len = 0;
    }
}

// ---- Sending ----

static void time_events(Gathering *gathering, uint64_t sealed_us, uint64_t now_us) {
    for (; gathering->timed < gathering->count; gathering->timed++) {
        uint64_t judged_us = gathering->judged_us[gathering->timed];
        if (judged_us > sealed_us)
            return;
        gathering->events[gathering->timed]->took_us += now_us - MIN_OF(judged_us, now_us);
    }
}

void trace_committed(Tracers *tracers, uint64_t sealed_us, uint64_t now_us) {
    for (size_t i = 0; i < tracers->count; i++) {
        time_events(tracers->all[i]->settling, sealed_us, now_us);
        time_events(tracers->all[i]->filling, sealed_us, now_us);
    }
}

static void send_settled(Tracer *tracer, const Inspection *inspection) {
    Enq__TraceBatch batch = ENQ__TRACE_BATCH__INIT;
    batch.events = tracer->settling->events;
    batch.n_events = tracer->settling->count;
    batch.dropped = tracer->dropped;
    Enq__InspectReply body = ENQ__INSPECT_REPLY__INIT;
    body.trace = &batch;
    Enq__Detail detail = ENQ__DETAIL__INIT;
    detail.inspect = &body;
    Enq__Reply reply = ENQ__REPLY__INIT;
    reply.detail = &detail;
    bool sent = inspection->serving && inspection->push(inspection->core, tracer->client, &reply);
    tracer->dropped = sent ? 0 : tracer->dropped + batch.n_events;
    tracer->quiet_ticks = 0;
}

void trace_tick(Tracers *tracers, const Inspection *inspection) {
    for (size_t i = 0; i < tracers->count; i++) {
        Tracer *tracer = tracers->all[i];
        Gathering *settled = tracer->settling;
        // A reply that is still held shows the time so far.
        time_events(settled, NEVER, inspection->now.steady_us);
        if (settled->count > 0 || ++tracer->quiet_ticks >= QUIET_TICKS_MAX)
            send_settled(tracer, inspection);
        arena_reset(&settled->arena);
        settled->count = settled->timed = 0;
        tracer->settling = tracer->filling;
        tracer->filling = settled;
    }
}
