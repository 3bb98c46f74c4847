// Carries letters one way between two threads, a batch for each pass of the sender. The mutex is
// taken once for a batch, and batches are reused, so a letter costs no latch and no allocation.
#pragma once

#include "common/base/arena.h"
#include "common/net/loop.h"

typedef struct Letter Letter;
struct Letter {
    Letter *next;
    void (*open)(const Letter *letter); // Runs on the receiver's thread, within a pass.
    void *subject;
    const void *content;
    size_t number;
};

typedef struct Batch Batch;
struct Batch {
    Batch *next;
    Letter *first, **end;
    Arena arena;
};

typedef struct Mailbox Mailbox;
struct Mailbox {
    // The sender's.
    Batch *draft;
    Arena arena; // For the draft's letters and their content.

    _Alignas(64) uv_mutex_t mutex;
    uv_cond_t returned;
    Batch *posted, **posted_end, *spare;
    size_t underway, underway_max;

    // The receiver's.
    _Alignas(64) Loop *loop;
    uv_async_t bell;
    Batch *reading;
    bool is_behind; // Its last reading did not get through the letters.
    // Asked before each letter, if the receiver sets it. The loop does not sleep while it is true.
    bool (*must_wait)(Mailbox *mailbox);
};

// A sender with `underway_max` batches unread waits, which slows it to the receiver's pace.
void mailbox_init(Mailbox *mailbox, Loop *receiver, size_t underway_max);

// The sender's calls.
void mailbox_write(Mailbox *mailbox, Letter letter);
void mailbox_post(Mailbox *mailbox);

// The sender waits no more, from any thread.
void mailbox_unblock(Mailbox *mailbox);
// On the receiver's thread, once nothing more is posted.
void mailbox_close(Mailbox *mailbox);
// Once the receiver's loop is closed. Unread letters are dropped.
void mailbox_free(Mailbox *mailbox);
