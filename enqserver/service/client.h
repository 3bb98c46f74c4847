// One client's connection.
#pragma once

#include "common/base/fifo.h"
#include "common/base/platform.h"
#include "proto/client.pb-c.h"

typedef struct Wait Wait;
typedef struct RequestBacklog RequestBacklog;

// Why a connection is not being read.
typedef enum {
    PAUSE_FOR_OUTPUT = 1 << 0,
    PAUSE_FOR_BACKLOG = 1 << 1,
} PauseReason;

typedef struct Client {
    Link *link;
    uint64_t serial; // Never used again by this process.
    uint32_t index;  // In Node.clients.
    uint32_t session;
    Enq__Result why_no_session;
    uint64_t identity;
    bool is_operator;
    bool is_sessionless;
    bool is_by_hand, forces; // From its Hello.
    bool greeted;
    bool learns_hosts;
    uint64_t round;       // Of the Hello that gave it its session.
    bool awaits_service;  // It was told NOT_SERVING.
    bool relies_on_table; // It must reconnect if this server stops being the primary.
    unsigned pause_reasons;

    // The outbox's.
    Fifo held;              // Replies that wait for an acknowledgement.
    Fifo marks;             // Which batch each stretch of them waits for.
    uint32_t holding_index; // In Outbox.holding, while there are marks.

    RequestBacklog *backlog; // NULL unless a request of it is put off.

    // Its requests in the queue, by reply slot.
    Wait *waits;
    uint32_t wait_slots;
    uint32_t wait_count;
    char name[];
} Client;

// The connection is read while no reason is left.
void client_set_paused(Client *client, Platform *platform, PauseReason reason, bool paused);

typedef struct {
    Client **items;
    uint32_t count;
    uint32_t capacity;
} ClientList;

void client_list_add(ClientList *list, Client *client);
