// What the clients asked and were told. The checker sees nothing else of the lock table.
#pragma once

#include "proto/libenq/enq.h"
#include "proto/locks.pb-c.h"
#include "tests/sim/keys.h"
#include "tests/sim/world/timeline.h"

// A session, as its application sees it.
typedef struct {
    uint64_t table_id;      // 0 until it is welcomed.
    uint64_t safe_until_us; // When the library last called it safe.
    bool over;              // It was lost, or its process died.
    uint64_t notices_missed;
} Tenancy;

typedef enum {
    CALL_LOCK,      // Its first keys; or, once it holds them all, all of them again.
    CALL_LOCK_MORE, // Its next keys.
    CALL_PROMOTE,
    CALL_UNLOCK,
    CALL_RELEASE,
    CALL_HAND_OVER,
    CALL_CHECK_TOKEN,
} CallKind;

static inline bool asks_for_locks(CallKind kind) {
    return kind <= CALL_PROMOTE;
}

typedef enum {
    BOUND_TO_SESSION,
    DETACHED,
    HANDED_OVER,
} Binding;

typedef struct {
    enq_result result;
    uint64_t token, count;
    size_t not_held_count;
    const Enq__Row *holder; // The row that a refusal names, or NULL.
} Answer;

// An owner takes only one set of keys in one mode, and one call at a time names it. So the answers
// alone tell exactly what it must hold, but for what promotions take from it.
typedef struct Owner Owner;
struct Owner {
    char id[8];
    Keys keys;
    unsigned keys_per_request; // If that is not all of them, it never unlocks or locks again.
    char mode;                 // 'S', 'E', 'X' or 'O'. It takes an O only once.
    bool fills_both_slots;     // Then it never hands over.
    Binding binding;

    // Its latest call.
    CallKind call;
    Keys asked;
    bool pending;
    Tenancy *caller;
    uint64_t called_us;
    uint64_t token_floor; // The highest that anyone had been told by then.
    enq_result result;

    // What the checker knows.
    unsigned size;              // It has been granted that many of its keys,
    unsigned count;             // and holds each that often.
    bool uncertain;             // An outcome is unknown for good, so `count` is too.
    bool may_lock, may_promote; // Such a call is pending, or its outcome is unknown.
    Tenancy *first_caller, *granted_to;
    uint64_t first_token, last_token;
    uint64_t checked_token;   // The latest that its first key was granted with.
    uint64_t promotion_token; // 0 unless it has promoted.
    uint64_t let_go_us;       // When it first made a call that could free its locks, or NEVER.
    uint64_t empty_since_us;  // NEVER while it may hold something.
    uint64_t handed_over_us;  // When a client first learnt of its hand-over, or NEVER.
    bool asked_to_hand_over;
    bool found_empty_without_disk; // Such a release does not wait for the change that came first.
    bool released_by_another;      // A session other than its own has asked for that.
    unsigned notices_owed, notices_got;
};

static inline char present_mode(const Owner *owner) {
    return owner->promotion_token ? 'E' : owner->mode;
}

static inline char asked_mode(const Owner *owner) {
    return owner->call == CALL_PROMOTE ? 'R' : present_mode(owner);
}
