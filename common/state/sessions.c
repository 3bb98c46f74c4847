#include "common/state/sessions.h"

#include "common/base/limits.h"
#include "common/base/memory.h"
#include "common/state/delta_tags.h"

#include <endian.h>
#include <stdlib.h>
#define XXH_INLINE_ALL
#include <xxhash.h>

static const uint32_t lane_slots_max[LANE_COUNT] = {REPLY_SLOTS_MAX, SESSION_NOTICES_MAX};

Bytes cached_frame(const CachedReply *cached) {
    const uint8_t *data = cached->place;
    if (cached->len > CACHED_INLINE_BYTES)
        memcpy(&data, cached->place, sizeof data);
    return bytes_of(data, cached->len);
}

static uint64_t cached_hash(uint32_t number, Lane lane, uint32_t slot, const CachedReply *cached) {
    if (cached->id == 0)
        return 0;
    uint64_t place = (uint64_t)number << 44 | (uint64_t)lane << 43 | (uint64_t)slot << 30;
    return XXH3_64bits_withSeed(cached_frame(cached).data, cached->len, place + cached->id);
}

static uint64_t profile_hash(uint32_t number, const SessionProfile *profile) {
    uint64_t seed = profile->identity + ((uint64_t)number << 32) + profile->lease_ms;
    seed = XXH3_64bits_withSeed(profile->secret, sizeof profile->secret, seed);
    return XXH3_64bits_withSeed(profile->labels.data, profile->labels.len, seed);
}

static uint64_t confirmed_hash(uint32_t number, const Session *session) {
    uint64_t id = htole64(session->confirmed_below);
    return id ? XXH3_64bits_withSeed(&id, sizeof id, number) : 0;
}

static inline void add_to_checksum(Sessions *sessions, uint32_t number, uint64_t change) {
    sessions->checksum += change;
    if (number < sessions->recounted_end)
        sessions->recounted_checksum += change;
}

static void forget(Sessions *sessions, uint32_t number, Lane lane, uint32_t slot) {
    CachedReply *cached = &sessions->by_number[number]->caches[lane][slot];
    add_to_checksum(sessions, number, -cached_hash(number, lane, slot, cached));
    if (cached->len > CACHED_INLINE_BYTES) {
        sessions->cache_bytes -= cached->len;
        free(cached_frame(cached).data);
    }
}

static void write_open(Buffer *out, uint32_t number, const SessionProfile *profile) {
    buffer_put_varint(out, DELTA_SESSION_OPEN);
    buffer_put_varint(out, number);
    buffer_append(out, profile->secret, sizeof profile->secret);
    buffer_put_varint(out, profile->identity);
    buffer_put_varint(out, profile->lease_ms);
    buffer_put_bytes(out, profile->labels);
}

static void write_cached(Buffer *out, uint32_t number, Lane lane, uint32_t slot,
                         const CachedReply *cached) {
    uint8_t *next = buffer_reserve(out, 5 * VARINT_BYTES_MAX + cached->len);
    next = varint_write(next, DELTA_REPLY + lane);
    next = varint_write(next, number);
    next = varint_write(next, slot);
    next = varint_write(next, cached->id);
    next = varint_write(next, cached->len);
    memcpy(next, cached_frame(cached).data, cached->len);
    out->len = (size_t)(next - out->data) + cached->len;
}

void sessions_close(Sessions *sessions, uint32_t number, Buffer *deltas) {
    Session *session = sessions_get(sessions, number);
    if (!session)
        return;
    for (Lane lane = 0; lane < LANE_COUNT; lane++) {
        for (uint32_t slot = 0; slot < session->cache_slots[lane]; slot++)
            forget(sessions, number, lane, slot);
        sessions->cache_bytes -= session->cache_slots[lane] * sizeof(CachedReply);
        free(session->caches[lane]);
    }
    add_to_checksum(sessions, number,
                    -profile_hash(number, &session->profile) - confirmed_hash(number, session));
    free(session);
    sessions->by_number[number] = NULL;
    sessions->count--;
    if (deltas) {
        buffer_put_varint(deltas, DELTA_SESSION_CLOSE);
        buffer_put_varint(deltas, number);
    }
}

void sessions_free(Sessions *sessions) {
    for (uint32_t number = 0; number < sessions->number_end; number++)
        sessions_close(sessions, number, NULL);
    free(sessions->by_number);
}

void sessions_open(Sessions *sessions, uint32_t number, const SessionProfile *profile,
                   Buffer *deltas) {
    sessions_close(sessions, number, NULL);
    if (number >= sessions->number_end) {
        uint32_t end = MIN_OF(number * 2, SESSIONS_MAX + 1);
        sessions->by_number =
            grow_zeroed(sessions->by_number, sessions->number_end, end, sizeof(Session *));
        sessions->number_end = end;
    }
    Session *session = allocate_zeroed(sizeof *session + profile->labels.len);
    session->profile = *profile;
    session->profile.labels.data = (uint8_t *)(session + 1);
    if (profile->labels.len > 0)
        memcpy(session + 1, profile->labels.data, profile->labels.len);
    sessions->by_number[number] = session;
    sessions->count++;
    add_to_checksum(sessions, number, profile_hash(number, profile));
    if (deltas)
        write_open(deltas, number, profile);
}

void sessions_cache(Sessions *sessions, uint32_t number, Lane lane, uint32_t slot, uint64_t id,
                    Bytes frame, Buffer *deltas) {
    Session *session = sessions->by_number[number];
    uint32_t count = session->cache_slots[lane];
    if (slot >= count) {
        uint32_t grown = MIN_OF(MAX_OF(slot + 1, count * 2), lane_slots_max[lane]);
        session->caches[lane] =
            grow_zeroed(session->caches[lane], count, grown, sizeof(CachedReply));
        session->cache_slots[lane] = grown;
        sessions->cache_bytes += (grown - count) * sizeof(CachedReply);
    }
    forget(sessions, number, lane, slot);
    CachedReply *cached = &session->caches[lane][slot];
    cached->id = id;
    cached->len = (uint32_t)frame.len;
    uint8_t *data = cached->place;
    if (frame.len > CACHED_INLINE_BYTES) {
        data = reallocate(NULL, frame.len);
        memcpy(cached->place, &data, sizeof data);
        sessions->cache_bytes += frame.len;
    }
    memcpy(data, frame.data, frame.len);
    add_to_checksum(sessions, number, cached_hash(number, lane, slot, cached));
    if (deltas)
        write_cached(deltas, number, lane, slot, cached);
}

static void write_confirmed(Buffer *out, uint32_t number, uint64_t id) {
    buffer_put_varint(out, DELTA_REPLIES_CONFIRMED);
    buffer_put_varint(out, number);
    buffer_put_varint(out, id);
}

void sessions_confirm(Sessions *sessions, uint32_t number, uint64_t id, Buffer *deltas) {
    Session *session = sessions->by_number[number];
    add_to_checksum(sessions, number, -confirmed_hash(number, session));
    session->confirmed_below = id;
    add_to_checksum(sessions, number, confirmed_hash(number, session));
    CachedReply *replies = session->caches[LANE_REPLIES];
    uint32_t kept = 0;
    for (uint32_t slot = 0; slot < session->cache_slots[LANE_REPLIES]; slot++) {
        if (replies[slot].id >= id && replies[slot].id != 0) {
            kept = slot + 1;
            continue;
        }
        forget(sessions, number, LANE_REPLIES, slot);
        replies[slot] = (CachedReply){0};
    }
    sessions->cache_bytes -= (session->cache_slots[LANE_REPLIES] - kept) * sizeof *replies;
    session->caches[LANE_REPLIES] = reallocate(replies, kept * sizeof *replies);
    session->cache_slots[LANE_REPLIES] = kept;
    if (deltas)
        write_confirmed(deltas, number, id);
}

static bool apply_confirmed(Sessions *sessions, uint32_t number, Reader *delta) {
    uint64_t id = reader_varint(delta);
    if (!delta->failed && sessions_get(sessions, number))
        sessions_confirm(sessions, number, id, NULL);
    return !delta->failed;
}

static bool apply_open(Sessions *sessions, uint32_t number, Reader *delta) {
    SessionProfile profile = {0};
    Bytes secret = reader_take(delta, sizeof profile.secret);
    profile.identity = reader_varint(delta);
    profile.lease_ms = (uint32_t)reader_varint(delta);
    profile.labels = reader_bytes(delta);
    if (delta->failed)
        return false;
    memcpy(profile.secret, secret.data, sizeof profile.secret);
    sessions_open(sessions, number, &profile, NULL);
    return true;
}

static bool apply_cached(Sessions *sessions, uint32_t number, Lane lane, Reader *delta) {
    uint64_t slot = reader_varint(delta);
    uint64_t id = reader_varint(delta);
    Bytes frame = reader_bytes(delta);
    if (delta->failed || slot >= lane_slots_max[lane] || id == 0 || frame.len == 0)
        return false;
    // During a snapshot the session may be yet to come, and then brings this reply with it.
    if (sessions_get(sessions, number))
        sessions_cache(sessions, number, lane, (uint32_t)slot, id, frame, NULL);
    return true;
}

bool sessions_apply(Sessions *sessions, uint64_t tag, Reader *delta) {
    uint64_t number = reader_varint(delta);
    if (number == 0 || number > SESSIONS_MAX)
        return false;
    switch (tag) {
    case DELTA_SESSION_OPEN:
        return apply_open(sessions, (uint32_t)number, delta);
    case DELTA_SESSION_CLOSE:
        sessions_close(sessions, (uint32_t)number, NULL);
        return true;
    case DELTA_REPLY:
    case DELTA_NOTICE:
        return apply_cached(sessions, (uint32_t)number, (Lane)(tag - DELTA_REPLY), delta);
    case DELTA_REPLIES_CONFIRMED:
        return apply_confirmed(sessions, (uint32_t)number, delta);
    default:
        return false;
    }
}

// The cursor holds a session's number and a place in it, since one session may have cached more
// than a step should take. Place 0 is its profile, and the slots of each lane follow.
bool sessions_snapshot_step(const Sessions *sessions, uint64_t *cursor, size_t bytes, Buffer *out) {
    size_t end = out->len + bytes;
    uint32_t number = (uint32_t)(*cursor >> 32), place = (uint32_t)*cursor;
    while (number < sessions->number_end && out->len < end) {
        const Session *session = sessions->by_number[number];
        Lane lane = place == 0 ? 0 : (place - 1) / REPLY_SLOTS_MAX;
        uint32_t slot = (place - 1) % REPLY_SLOTS_MAX;
        if (!session || lane == LANE_COUNT) {
            number++;
            place = 0;
        } else if (place == 0) {
            write_open(out, number, &session->profile);
            if (session->confirmed_below)
                write_confirmed(out, number, session->confirmed_below);
            place++;
        } else if (slot >= session->cache_slots[lane]) {
            place += REPLY_SLOTS_MAX - slot;
        } else {
            if (session->caches[lane][slot].id != 0)
                write_cached(out, number, lane, slot, &session->caches[lane][slot]);
            place++;
        }
    }
    *cursor = (uint64_t)number << 32 | place;
    return number >= sessions->number_end;
}

void sessions_recount_reset(Sessions *sessions) {
    sessions->recounted_end = 0;
    sessions->recounted_checksum = 0;
}

bool sessions_recount_step(Sessions *sessions, uint64_t *drift) {
    for (size_t slots = 0;
         sessions->recounted_end < sessions->number_end && slots < REPLY_SLOTS_MAX; slots++) {
        uint32_t number = sessions->recounted_end++;
        const Session *session = sessions->by_number[number];
        if (!session)
            continue;
        sessions->recounted_checksum +=
            profile_hash(number, &session->profile) + confirmed_hash(number, session);
        for (Lane lane = 0; lane < LANE_COUNT; lane++)
            for (uint32_t slot = 0; slot < session->cache_slots[lane]; slot++, slots++)
                sessions->recounted_checksum +=
                    cached_hash(number, lane, slot, &session->caches[lane][slot]);
    }
    *drift = sessions->recounted_checksum - sessions->checksum;
    return sessions->recounted_end >= sessions->number_end;
}
