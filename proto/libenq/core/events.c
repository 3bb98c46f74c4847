// What happened besides the answers to calls. An application need not look, so the queue is
// bounded, and drops its oldest entries.
#include "proto/libenq/core/internal.h"

#include <stdlib.h>

struct QueuedEvent {
    STAILQ_ENTRY(QueuedEvent) in_queue;
    ClientEvent event;
    uint8_t reply[];
};

static size_t size_with(const ClientEvent *event) {
    return sizeof(QueuedEvent) + event->reply.len;
}

static QueuedEvent *remove_oldest(Events *events) {
    QueuedEvent *oldest = STAILQ_FIRST(&events->queue);
    STAILQ_REMOVE_HEAD(&events->queue, in_queue);
    events->bytes -= size_with(&oldest->event);
    return oldest;
}

void events_init(Events *events) {
    STAILQ_INIT(&events->queue);
}

void events_free(Events *events) {
    while (!STAILQ_EMPTY(&events->queue))
        free(remove_oldest(events));
    free(events->taken);
}

void events_push(Events *events, ClientEvent event) {
    while (events->bytes > LIBRARY_EVENT_BYTES_MAX) {
        free(remove_oldest(events));
        events->dropped++;
    }
    QueuedEvent *queued = reallocate(NULL, size_with(&event));
    queued->event = event;
    if (event.reply.len > 0)
        queued->event.reply.data = memcpy(queued->reply, event.reply.data, event.reply.len);
    STAILQ_INSERT_TAIL(&events->queue, queued, in_queue);
    events->bytes += size_with(&event);
    events->has_news = true;
}

bool events_pop(Events *events, ClientEvent *event) {
    if (events->dropped > 0) {
        *event = (ClientEvent){.kind = ENQ_NOTICE, .count = events->dropped};
        events->dropped = 0;
        return true;
    }
    if (STAILQ_EMPTY(&events->queue))
        return false;
    free(events->taken);
    events->taken = remove_oldest(events);
    *event = events->taken->event;
    return true;
}
