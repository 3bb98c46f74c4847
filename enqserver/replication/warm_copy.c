#include "enqserver/replication/warm_copy.h"

void warm_copy_free(WarmCopy *warm) {
    table_free(warm->table);
    state_free(warm->state);
}

static void forget(WarmCopy *warm) {
    *warm = (WarmCopy){warm->context, warm->node, warm->peers, .roles = warm->roles};
    decide_soon(warm->context);
}

static void drop(WarmCopy *warm, const char *why) {
    LOG(warm->context, ROLE, INFO, "the standby is cold: %s", why);
    role_discard(warm->roles, warm->state, warm->table);
    forget(warm);
    if (warm->node->role == ROLE_LOADING)
        role_stand_by(warm->roles, "the table could not be loaded");
}

static void drop_as_different(WarmCopy *warm, const char *how) {
    LOG(warm->context, ROLE, ERROR,
        "the standby's copy differs from the replica's after batch %" PRIu64 ": %s",
        warm->state->batch, how);
    drop(warm, "a new snapshot is needed");
}

void warm_copy_on_stream(WarmCopy *warm, Peer *peer, const Enq__Stream *stream) {
    peer->streams_seen++;
    if (peer == warm->source)
        drop(warm, "the replica has ended its stream");
    if (!stream->snapshot || warm->node->role != ROLE_STANDBY || !peer_may_grant(warm->peers, peer))
        return;
    if (warm->source)
        drop(warm, "another replicator streams to it");
    warm->source = peer;
    warm->state = state_new();
    warm->reported_batch = warm->state->batch = stream->batch;
}

void warm_copy_on_batch(WarmCopy *warm, const Peer *peer, const Enq__Batch *batch) {
    if (peer != warm->source)
        return;
    BatchOutcome outcome = batch_apply(warm->state, batch, warm->table != NULL);
    if (outcome == BATCH_APPLIED)
        warm->has_work = warm->table != NULL;
    else
        drop_as_different(warm, outcome == BATCH_OUT_OF_ORDER ? "the next batch is missing"
                                                              : "the checksums differ");
}

void warm_copy_on_chunk(WarmCopy *warm, const Peer *peer, const Enq__Chunk *chunk) {
    if (peer != warm->source)
        return;
    ChunkOutcome outcome = warm->table ? CHUNK_DAMAGED : chunk_apply(warm->state, chunk);
    if (outcome == CHUNK_DAMAGED) {
        drop_as_different(warm, "the snapshot is damaged");
    } else if (outcome == CHUNK_WHOLE) {
        warm->table = table_new(warm->state->records, random_number(warm->context));
        warm->has_work = true;
    }
}

void warm_copy_on_link_lost(WarmCopy *warm, const Peer *peer) {
    if (peer == warm->source)
        drop(warm, "the link from the replica broke");
}

void warm_copy_deliver(WarmCopy *warm, uint64_t batch, uint64_t checksum) {
    if (!warm->table)
        return;
    if (warm->state->batch != batch || state_checksum(warm->state) != checksum) {
        drop_as_different(warm, "it does not match the grant");
        return;
    }
    role_loaded(warm->roles, warm->state, warm->table);
    forget(warm);
}

static void index_step(WarmCopy *warm) {
    TableIndexStatus status = table_index_step(warm->table);
    if (status == TABLE_INDEX_INCONSISTENT)
        drop_as_different(warm, "it names records that it does not hold");
    if (status != TABLE_INDEX_DONE)
        return;
    if (table_has_work(warm->table))
        table_work(warm->table);
    warm->has_work = table_has_work(warm->table);
    // Indexing a row costs more than applying it, and most rows are gone again within the pause.
    if (!warm->has_work)
        warm->work_at_us = now_us(warm->context) + STANDBY_INDEX_PAUSE_MS * US_PER_MS;
    if (warm->is_indexed)
        return;
    warm->is_indexed = true;
    decide_soon(warm->context);
    LOG(warm->context, ROLE, INFO, "the standby is warm: %" PRIu64 " locks",
        records_row_count(warm->state->records));
}

uint64_t warm_copy_pass(WarmCopy *warm, bool ping) {
    if (warm->source && warm->node->role != ROLE_STANDBY && warm->node->role != ROLE_LOADING)
        drop(warm, "it takes over with its own table");
    // A view that changed with every batch would be sent, and answered, without pause.
    if (warm->source && ping)
        warm->reported_batch = warm->state->batch;
    if (warm->has_work && warm->node->role == ROLE_STANDBY &&
        now_us(warm->context) >= warm->work_at_us)
        index_step(warm);
    return warm->has_work ? warm->work_at_us : NEVER;
}

Enq__Warmth warm_copy_warmth(const WarmCopy *warm, const Peer *peer) {
    if (peer != warm->source)
        return ENQ__WARMTH__COLD;
    return warm->is_indexed ? ENQ__WARMTH__WARM : ENQ__WARMTH__CATCHING_UP;
}
