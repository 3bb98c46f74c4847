// The rules of docs/locks.md, written to be obvious rather than fast, and sharing no code with the
// table. It takes valid requests only, and has no limit on its size.
#pragma once

#include "enqserver/table/table.h"

typedef struct ReferenceGrant {
    uint64_t token;
    bool exclusive;
    const struct ReferenceGrant *earlier;
} ReferenceGrant;

typedef struct {
    Bytes owner;
    uint32_t count; // 0 if the slot is empty.
    uint32_t session;
    uint64_t identity;
    bool handed_over;
    bool has_ttl, has_lost_lock;  // Its owner.
    const ReferenceGrant *grants; // Since it was last empty.
} ReferenceSlot;

typedef struct {
    Bytes name, argument, labels;
    Enq__Mode mode;
    ReferenceSlot slots[2]; // Dialog, update.
    uint64_t token, granted_at_s;
} ReferenceRow;

// A zeroed Reference is empty.
typedef struct {
    ReferenceRow *rows; // Oldest first.
    size_t count;
    uint64_t last_token;
    uint64_t notices; // How often a session was told of a loss.
    Arena memory;     // Only grows.
} Reference;

typedef struct {
    Enq__Result result;
    uint64_t token, count;
    uint32_t lock_index;
    ReferenceRow holder; // For FOREIGN_LOCK and OWN_LOCK.
    size_t not_held_count;
} ReferenceVerdict;

void reference_free(Reference *reference);

ReferenceVerdict reference_lock(Reference *reference, const Caller *caller,
                                const Enq__LockRequest *request);
// What reference_lock would answer.
ReferenceVerdict reference_try(Reference *reference, const Caller *caller,
                               const Enq__LockRequest *request);
ReferenceVerdict reference_release(Reference *reference, const Caller *caller,
                                   const Enq__Release *request);
ReferenceVerdict reference_hand_over(Reference *reference, const Caller *caller,
                                     const Enq__HandOver *request);
void reference_release_session(Reference *reference, uint32_t session);
void reference_delete_row(Reference *reference, size_t index);

typedef enum {
    TOKEN_IS_NOT_HELD,
    TOKEN_IS_HELD,
    TOKEN_MAY_BE_FORGOTTEN,
} TokenStanding;

TokenStanding reference_check_token(const Reference *reference, const Enq__TokenCheck *request);

// The parts that the rules are made of.
uint64_t reference_repeated_token(Reference *reference, const Enq__LockRequest *request);
Bytes reference_owner(const Enq__LockRequest *request, int slot);
bool reference_addresses(const Enq__Lock *lock, int slot);
Enq__Mode reference_mode(const Enq__Lock *lock); // A check's is the mode that it stands for.
bool reference_is_shared(Enq__Mode mode);
bool reference_overlap(Bytes name, Bytes argument, const Enq__Lock *lock);
bool reference_refuses(const ReferenceRow *row, const Enq__LockRequest *request,
                       const Enq__Lock *lock);
// In all but the id.
bool reference_row_equals(const ReferenceRow *row, const RowView *view);
