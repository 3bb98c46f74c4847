#include "common/state/sessions.h"

#include "common/base/limits.h"
#include "common/base/memory.h"
#include "common/state/delta_tags.h"

#include <stdlib.h>
#define XXH_INLINE_ALL
#include <xxhash.h>

static const uint32_t lane_slots_max[LANE_COUNT] = {SESSION_SLOTS_MAX, SESSION_NOTICES_MAX};

Bytes memo_bytes(const Memo *memo) {
    const uint8_t *data = memo->place;
    if (memo->len > MEMO_INLINE_BYTES)
        memcpy(&data, memo->place, sizeof data);
    return bytes_of(data, memo->len);
}

static uint64_t memo_hash(uint32_t number, Lane lane, uint32_t slot, const Memo *memo) {
    if (memo->id == 0)
        return 0;
    uint64_t place = (uint64_t)number << 44 | (uint64_t)lane << 43 | (uint64_t)slot << 30;
    return XXH3_64bits_withSeed(memo_bytes(memo).data, memo->len, place + memo->id);
}

static uint64_t profile_hash(uint32_t number, const SessionProfile *profile) {
    uint64_t seed = profile->identity + ((uint64_t)number << 32) + profile->lease_ms;
    seed = XXH3_64bits_withSeed(profile->secret, sizeof profile->secret, seed);
    return XXH3_64bits_withSeed(profile->labels.data, profile->labels.len, seed);
}

static void forget(Sessions *sessions, uint32_t number, Lane lane, uint32_t slot) {
    Memo *memo = &sessions->by_number[number]->memos[lane][slot];
    sessions->checksum -= memo_hash(number, lane, slot, memo);
    if (memo->len > MEMO_INLINE_BYTES) {
        sessions->memo_bytes -= memo->len;
        free(memo_bytes(memo).data);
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

static void write_memo(Buffer *out, uint32_t number, Lane lane, uint32_t slot, const Memo *memo) {
    uint8_t *next = buffer_reserve(out, 5 * VARINT_BYTES_MAX + memo->len);
    next = varint_write(next, DELTA_REPLY + lane);
    next = varint_write(next, number);
    next = varint_write(next, slot);
    next = varint_write(next, memo->id);
    next = varint_write(next, memo->len);
    memcpy(next, memo_bytes(memo).data, memo->len);
    out->len = (size_t)(next - out->data) + memo->len;
}

void sessions_close(Sessions *sessions, uint32_t number, Buffer *deltas) {
    Session *session = sessions_get(sessions, number);
    if (!session)
        return;
    for (Lane lane = 0; lane < LANE_COUNT; lane++) {
        for (uint32_t slot = 0; slot < session->memo_count[lane]; slot++)
            forget(sessions, number, lane, slot);
        sessions->memo_bytes -= session->memo_count[lane] * sizeof(Memo);
        free(session->memos[lane]);
    }
    sessions->checksum -= profile_hash(number, &session->profile);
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
    sessions->checksum += profile_hash(number, profile);
    if (deltas)
        write_open(deltas, number, profile);
}

void sessions_remember(Sessions *sessions, uint32_t number, Lane lane, uint32_t slot, uint64_t id,
                       Bytes frame, Buffer *deltas) {
    Session *session = sessions->by_number[number];
    uint32_t count = session->memo_count[lane];
    if (slot >= count) {
        uint32_t grown = MIN_OF(MAX_OF(slot + 1, count * 2), lane_slots_max[lane]);
        session->memos[lane] = grow_zeroed(session->memos[lane], count, grown, sizeof(Memo));
        session->memo_count[lane] = grown;
        sessions->memo_bytes += (grown - count) * sizeof(Memo);
    }
    forget(sessions, number, lane, slot);
    Memo *memo = &session->memos[lane][slot];
    memo->id = id;
    memo->len = (uint32_t)frame.len;
    uint8_t *data = memo->place;
    if (frame.len > MEMO_INLINE_BYTES) {
        data = reallocate(NULL, frame.len);
        memcpy(memo->place, &data, sizeof data);
        sessions->memo_bytes += frame.len;
    }
    memcpy(data, frame.data, frame.len);
    sessions->checksum += memo_hash(number, lane, slot, memo);
    if (deltas)
        write_memo(deltas, number, lane, slot, memo);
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

static bool apply_memo(Sessions *sessions, uint32_t number, Lane lane, Reader *delta) {
    uint64_t slot = reader_varint(delta);
    uint64_t id = reader_varint(delta);
    Bytes frame = reader_bytes(delta);
    if (delta->failed || slot >= lane_slots_max[lane] || id == 0 || frame.len == 0)
        return false;
    // During a snapshot the session may be yet to come, and then brings this memo with it.
    if (sessions_get(sessions, number))
        sessions_remember(sessions, number, lane, (uint32_t)slot, id, frame, NULL);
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
        return apply_memo(sessions, (uint32_t)number, (Lane)(tag - DELTA_REPLY), delta);
    default:
        return false;
    }
}

bool sessions_snapshot_step(const Sessions *sessions, uint64_t *cursor, size_t bytes, Buffer *out) {
    size_t end = out->len + bytes;
    for (; *cursor < sessions->number_end && out->len < end; ++*cursor) {
        uint32_t number = (uint32_t)*cursor;
        const Session *session = sessions->by_number[number];
        if (!session)
            continue;
        write_open(out, number, &session->profile);
        for (Lane lane = 0; lane < LANE_COUNT; lane++)
            for (uint32_t slot = 0; slot < session->memo_count[lane]; slot++)
                if (session->memos[lane][slot].id != 0)
                    write_memo(out, number, lane, slot, &session->memos[lane][slot]);
    }
    return *cursor >= sessions->number_end;
}

uint64_t sessions_recompute_checksum(const Sessions *sessions) {
    uint64_t checksum = 0;
    for (uint32_t number = 0; number < sessions->number_end; number++) {
        const Session *session = sessions->by_number[number];
        if (!session)
            continue;
        checksum += profile_hash(number, &session->profile);
        for (Lane lane = 0; lane < LANE_COUNT; lane++)
            for (uint32_t slot = 0; slot < session->memo_count[lane]; slot++)
                checksum += memo_hash(number, lane, slot, &session->memos[lane][slot]);
    }
    return checksum;
}
