// Asking a server or a replicator about its table.
#pragma once

#include "deploy/enqctl/frame/connect.h"

// An InspectRequest whose command is `field`: INSPECT(STATS, stats, &request).
#define INSPECT(COMMAND, field, request)                                                           \
    (Enq__InspectRequest) {                                                                        \
        .base = PROTOBUF_C_MESSAGE_INIT(&enq__inspect_request__descriptor),                        \
        .command_case = ENQ__INSPECT_REQUEST__COMMAND_##COMMAND, .field = (request)                \
    }

// A client that follows failovers; or, if the server is full, one in a place kept for operators.
enq_client *inspect_connect(Ctl *ctl);
enq_result inspect_start(enq_client *client, Enq__InspectRequest command, enq_call *call);
enq_result inspect_call(enq_client *client, Enq__InspectRequest command);
// The body of the last reply that was OK, valid as long as that reply.
const Enq__InspectReply *inspect_reply(void);

// A * at either end stands for any text, and \* there for a star. NULL gives NULL.
Enq__Pattern *parse_pattern(const char *text, Arena *arena);
// The filter that the options and the operands [NAME [ARG]] give, or NULL if there is none.
Enq__Filter *parse_filter(Ctl *ctl);

// Returns false to end the listing. It must not call libenq.
typedef bool PageVisit(void *context, const Enq__ListPage *page);

// Visits every page; the server works on the next one meanwhile. Returns NULL, or why the listing
// broke off, with *result set.
const char *list_pages(enq_client *client, Enq__Filter *filter, PageVisit *visit, void *context,
                       enq_result *result);

// clang-format off
#define PATTERN_OPTIONS                                                                            \
    {"--name", "NAME", "Only this lock name. In every filter, a * at the start or the end stands " \
                       "for any text, and \\* there for a star"},                                  \
    {"--argument", "ARG", "Only this argument"},                                                   \
    {"--generic", NULL, "Each @ in ARG stands for the wildcard in a generic lock"},                \
    {"--owner", "ID", "Only this owner or update owner"},                                          \
    {"--user", "U", "Only this user"},                                                             \
    {"--client", "C", "Only this client label"},                                                   \
    {"--host", "HOST", "Only from this application host"}

#define ROW_FILTER_OPTIONS                                                                         \
    PATTERN_OPTIONS,                                                                               \
    {"--older-than", "SECONDS", "Only locks granted at least this long ago, such as 90, 15m or 2d"}, \
    {"--backup", NULL, "Only locks that are handed over"},                                         \
    {"--orphan", NULL, "Only locks that no live session answers for: detached or silent"}
// clang-format on
