#include "tests/sim/world/tampering.h"

#include "common/wire/frame.h"
#include "proto/replication.pb-c.h"

Bytes tamper(Tampering *tampering, Bytes payload, Arena *arena) {
    if (*tampering == TAMPERING_NONE)
        return payload;
    Enq__PeerMessage *message = frame_decode(&enq__peer_message__descriptor, payload, arena);
    bool is_batch = message->body_case == ENQ__PEER_MESSAGE__BODY_BATCH;
    if (is_batch && *tampering == TAMPERING_LOSES_BATCHES)
        return bytes_of(NULL, 0);
    if (is_batch && *tampering == TAMPERING_EMPTIES_BATCHES)
        message->batch->deltas.len = 0;
    if (message->body_case == ENQ__PEER_MESSAGE__BODY_GRANT &&
        *tampering == TAMPERING_ALTERS_A_GRANT) {
        message->grant->checksum++;
        *tampering = TAMPERING_NONE;
    }
    uint8_t *packed = arena_allocate(arena, protobuf_c_message_get_packed_size(&message->base));
    return bytes_of(packed, protobuf_c_message_pack(&message->base, packed));
}
