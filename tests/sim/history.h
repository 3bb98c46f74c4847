// What the clients asked and were told. The checker sees nothing else of the lock table.
#pragma once

#include "proto/libenq/enq.h"
#include "tests/sim/world/timeline.h"

// The locks of one request. `cells` has a bit for each exact key that they cover.
typedef struct {
    const char *arguments[2];
    unsigned count;
    unsigned cells;
} Keys;

// A session, as its application sees it.
typedef struct {
    uint64_t table_id;      // 0 until it is welcomed.
    uint64_t safe_until_us; // When the library last called it safe.
    bool over;              // It was lost, or its process died.
} Tenancy;

typedef enum {
    CALL_LOCK,
    CALL_UNLOCK,
    CALL_RELEASE,
    CALL_HAND_OVER,
    CALL_CHECK_TOKEN,
} CallKind;

typedef enum {
    BOUND_TO_SESSION,
    DETACHED,
    HANDED_OVER,
} Binding;

typedef struct {
    enq_result result;
    uint64_t token, count;
    size_t not_held_count;
    Bytes holder; // The owner that a refusal names.
} Answer;

// An owner takes only one set of keys in one mode, and makes one call at a time. So the answers
// alone tell exactly what it must hold.
typedef struct Owner Owner;
struct Owner {
    char id[8];
    const Keys *keys;
    char mode; // 'S', 'E' or 'X'.
    Binding binding;

    // Its latest call.
    CallKind call;
    bool pending;
    Tenancy *caller;
    uint64_t called_us;
    uint64_t token_floor; // The highest that anyone had been told by then.
    enq_result result;

    // What the checker knows.
    unsigned count;
    bool uncertain; // An outcome is unknown for good, so `count` is too.
    Tenancy *granted_to;
    uint64_t first_token, last_token;
    uint64_t granted_us;
    uint64_t let_go_us;      // When it first made a call that could free its locks, or NEVER.
    uint64_t empty_since_us; // NEVER while it may hold something.
};
