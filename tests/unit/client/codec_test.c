// The hand-written codec, held against protobuf-c.
#include "common/wire/codec.h"
#include "common/wire/frame.h"

#include <criterion/criterion.h>
#include <stdlib.h>

TestSuite(codec, .timeout = 60);

// Lengths and numbers cluster around the points where a varint grows.
static uint64_t any_number(unsigned bits) {
    return (((uint64_t)1 << random() % bits) + random() % 3 - 1) * (random() % 8 != 0);
}

static Bytes any_bytes(void) {
    static uint8_t text[512];
    text[random() % sizeof text] = (uint8_t)random();
    return bytes_of(text, any_number(9));
}

static Enq__Lock **any_locks(Arena *arena, size_t *count) {
    *count = random() % 3;
    Enq__Lock **locks = arena_allocate(arena, *count * sizeof *locks);
    for (size_t i = 0; i < *count; i++) {
        enq__lock__init(locks[i] = arena_allocate(arena, sizeof(Enq__Lock)));
        locks[i]->name = any_bytes();
        locks[i]->argument = any_bytes();
        locks[i]->mode = (Enq__Mode)(random() % 9);
        locks[i]->scope = random() % 4;
    }
    return locks;
}

static bool decoders_agree(Bytes payload, Arena *arena) {
    const Enq__Request *ours = codec_unpack_request(payload, arena);
    const Enq__Request *theirs = frame_decode(&enq__request__descriptor, payload, arena);
    if (!ours || !theirs)
        return !ours && !theirs;
    Buffer first = {0}, second = {0};
    message_append(&first, &ours->base);
    message_append(&second, &theirs->base);
    bool same = bytes_equal(buffer_bytes(&first), buffer_bytes(&second));
    buffer_free(&first);
    buffer_free(&second);
    return same;
}

static bool decoders_agree_despite_damage(Bytes payload, Arena *arena) {
    bool agree = decoders_agree(payload, arena);
    for (int round = 0; agree && round < 8; round++) {
        Bytes damaged = arena_copy(arena, payload);
        damaged.data[random() % (round % 2 && payload.len > 24 ? 24 : payload.len)] = random();
        damaged.len -= round == 7;
        agree = decoders_agree(damaged, arena);
    }
    return agree;
}

static bool survives_the_codec(const Enq__Request *request, Arena *arena) {
    Buffer body = {0}, frame = {0}, expected = {0}, decoded = {0};
    Envelope envelope = {request->id,        request->slot,          request->give_up,
                         request->body_case, request->lock->wait_ms, request->lock->waited_us};
    codec_pack_body(&body, request);
    codec_pack_frame(&frame, &envelope, buffer_bytes(&body));
    Bytes rest = buffer_bytes(&frame), payload;
    bool is_one_frame = frame_next(&rest, SIZE_MAX, &payload) == FRAME_WHOLE && rest.len == 0;
    if (is_one_frame)
        message_append(&decoded, frame_decode(&enq__request__descriptor, payload, arena));
    message_append(&expected, &request->base);
    bool same = is_one_frame && bytes_equal(buffer_bytes(&decoded), buffer_bytes(&expected)) &&
                frame.len <= body.len + ENVELOPE_BYTES_MAX &&
                decoders_agree_despite_damage(payload, arena);
    buffer_free(&body);
    buffer_free(&frame);
    buffer_free(&expected);
    buffer_free(&decoded);
    return same;
}

Test(codec, lock_requests_decode_to_what_was_packed) {
    Arena arena = {0};
    for (int round = 0; round < 5000; round++) {
        Enq__Labels labels = ENQ__LABELS__INIT;
        labels.user = any_bytes();
        Enq__LockRequest lock = ENQ__LOCK_REQUEST__INIT;
        lock.owner = any_bytes();
        lock.update_owner = any_bytes();
        lock.locks = any_locks(&arena, &lock.n_locks);
        lock.unlocks = any_locks(&arena, &lock.n_unlocks);
        lock.wait_ms = any_number(32);
        lock.waited_us = random() % 4 ? 0 : any_number(64);
        lock.ttl_ms = any_number(32);
        lock.token = any_number(64);
        lock.party = (Bytes[]){bytes_of("outer", 5), bytes_of("inner", 5)};
        lock.n_party = random() % 4 ? 0 : 2;
        lock.detached = random() % 2;
        lock.labels = random() % 2 ? &labels : NULL;
        Enq__Request request = ENQ__REQUEST__INIT;
        request.id = any_number(64);
        request.slot = any_number(12);
        request.give_up = (Enq__GiveUp)(random() % 3);
        request.body_case = ENQ__REQUEST__BODY_LOCK;
        request.lock = &lock;
        if (!survives_the_codec(&request, &arena))
            cr_assert_fail("round %d", round);
        arena_reset(&arena);
    }
    arena_free(&arena);
}

// A field added to one of these must be added to the codec too.
Test(codec, knows_every_field_of_the_schema) {
    cr_assert_eq(enq__lock_request__descriptor.n_fields, 11);
    cr_assert_eq(enq__lock__descriptor.n_fields, 4);
    cr_assert_eq(enq__reply__descriptor.n_fields, 9);
}

Test(codec, replies_are_packed_as_protobuf_packs_them) {
    Buffer ours = {0}, theirs = {0};
    for (int round = 0; round < 5000; round++) {
        Enq__Reply reply = ENQ__REPLY__INIT;
        reply.id = any_number(64);
        reply.result = (Enq__Result)(random() % 34);
        reply.token = any_number(64);
        reply.count = any_number(64);
        reply.time_left_ms = any_number(32);
        reply.serial = any_number(64);
        reply.durable = reply.count % 2 == 1;
        reply.n_not_held = random() % 4 == 0;
        reply.not_held = (uint32_t[]){7};
        theirs.len = 0;
        frame_append(&theirs, &reply.base);
        codec_pack_reply(&ours, &reply);
        if (!bytes_equal(buffer_bytes(&ours), buffer_bytes(&theirs)))
            cr_assert_fail("round %d", round);
    }
    buffer_free(&ours);
    buffer_free(&theirs);
}

Test(codec, takes_only_plain_replies) {
    Enq__Reply sent = ENQ__REPLY__INIT, got = ENQ__REPLY__INIT;
    sent.id = UINT64_MAX;
    sent.result = ENQ__RESULT__TABLE_FULL;
    sent.token = (uint64_t)1 << 52;
    sent.count = 128;
    Buffer packed = {0};
    message_append(&packed, &sent.base);
    cr_assert(codec_unpack_plain_reply(buffer_bytes(&packed), &got));
    cr_assert(got.id == sent.id && got.result == sent.result && got.token == sent.token &&
              got.count == sent.count);
    cr_assert(!codec_unpack_plain_reply(bytes_of(packed.data, packed.len - 1), &got));
    sent.n_not_held = 1;
    sent.not_held = (uint32_t[]){0};
    message_append(&packed, &sent.base);
    cr_assert(!codec_unpack_plain_reply(buffer_bytes(&packed), &got));
    buffer_free(&packed);
}
