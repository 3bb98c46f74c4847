// The replicated part of the client sessions: who they are, and what they must not forget.
// Each change takes a buffer for its delta; a replica, which applies deltas, passes NULL.
#pragma once

#include "common/base/buffer.h"

enum {
    SESSION_SECRET_BYTES = 16,
    CACHED_INLINE_BYTES = 20,
};

// A reply or a notice, as a frame.
typedef struct {
    uint64_t id; // 0 if the slot was never used.
    uint32_t len;
    uint8_t place[CACHED_INLINE_BYTES]; // The bytes, or a pointer to them if there are more.
} CachedReply;

typedef enum {
    LANE_REPLIES,
    LANE_NOTICES,
    LANE_COUNT,
} Lane;

typedef struct {
    uint8_t secret[SESSION_SECRET_BYTES];
    uint64_t identity;
    uint32_t lease_ms;
    Bytes labels;
} SessionProfile;

typedef struct {
    SessionProfile profile;
    CachedReply *caches[LANE_COUNT];
    uint32_t cache_slots[LANE_COUNT];
    uint64_t confirmed_below; // The client has the replies to all lower ids, so none is cached.
} Session;

// A zeroed Sessions is empty.
typedef struct {
    Session **by_number;
    uint32_t number_end;
    uint32_t count;
    size_t cache_bytes;
    uint64_t checksum;
    uint32_t recounted_end; // A recount has passed the numbers below this.
    uint64_t recounted_checksum;
} Sessions;

void sessions_free(Sessions *sessions);

static inline Session *sessions_get(const Sessions *sessions, uint64_t number) {
    return number < sessions->number_end ? sessions->by_number[number] : NULL;
}

void sessions_open(Sessions *sessions, uint32_t number, const SessionProfile *profile,
                   Buffer *deltas);
void sessions_close(Sessions *sessions, uint32_t number, Buffer *deltas);
void sessions_cache(Sessions *sessions, uint32_t number, Lane lane, uint32_t slot, uint64_t id,
                    Bytes frame, Buffer *deltas);

// Forgets the replies to the ids below `id`, and frees the reply slots that are left unused.
void sessions_confirm(Sessions *sessions, uint32_t number, uint64_t id, Buffer *deltas);

static inline const CachedReply *session_cached(const Session *session, Lane lane, uint32_t slot) {
    return slot < session->cache_slots[lane] ? &session->caches[lane][slot] : NULL;
}

Bytes cached_frame(const CachedReply *cached);

bool sessions_apply(Sessions *sessions, uint64_t tag, Reader *delta);
bool sessions_snapshot_step(const Sessions *sessions, uint64_t *cursor, size_t bytes, Buffer *out);
// As records_recount_step.
bool sessions_recount_step(Sessions *sessions, uint64_t *drift);
void sessions_recount_reset(Sessions *sessions);
