// Group commit: sealing the deltas of a pass as one batch, and keeping it until it is acknowledged.
#include "common/wire/frame.h"
#include "enqserver/core/internal.h"

typedef struct {
    uint64_t frames_end; // Counted from the first frame since commit_reset.
    uint64_t requests;
    uint64_t first_request_us;
    uint64_t sealed_us;
} Entry;

void commit_free(Commit *commit) {
    buffer_free(&commit->deltas);
    fifo_free(&commit->frames);
    fifo_free(&commit->entries);
}

void commit_reset(Server *server) {
    commit_free(&server->commit);
    server->commit = (Commit){.oldest = server->state ? server->state->batch + 1 : 1};
}

void commit_seal(Server *server) {
    Commit *commit = &server->commit;
    if (!commit->wanted && commit->deltas.len == 0)
        return;
    server->state->batch++;
    if (server->store) {
        store_append(server->store, buffer_bytes(&commit->deltas));
    } else {
        Enq__Batch batch = ENQ__BATCH__INIT;
        batch.number = server->state->batch;
        batch.deltas = buffer_bytes(&commit->deltas);
        batch.checksum = state_checksum(server->state);
        frame_append(&commit->frames.buffer, &PEER_MESSAGE(BATCH, batch, &batch)->base);
    }
    Entry entry = {commit->frames_dropped_bytes + fifo_len(&commit->frames), commit->requests,
                   commit->first_request_us, server_now_us(server)};
    buffer_append(&commit->entries.buffer, &entry, sizeof entry);
    buffer_consume(&commit->deltas, commit->deltas.len);
    commit->wanted = false;
    commit->requests = 0;
}

static void drop_oldest(Commit *commit) {
    const Entry *entry = fifo_at(&commit->entries, 0);
    fifo_drop(&commit->frames, entry->frames_end - commit->frames_dropped_bytes);
    commit->frames_dropped_bytes = entry->frames_end;
    fifo_drop(&commit->entries, sizeof *entry);
    commit->oldest++;
}

// A replica that needs what is dropped here gets a snapshot instead.
void commit_trim(Server *server) {
    while (fifo_len(&server->commit.frames) > server->settings.backlog_bytes_max)
        drop_oldest(&server->commit);
}

// False if some of them are no longer kept.
bool commit_frames_after(const Server *server, uint64_t batch, Bytes *frames) {
    const Commit *commit = &server->commit;
    if (batch + 1 < commit->oldest || batch > server->state->batch)
        return false;
    size_t start = 0;
    if (batch >= commit->oldest) {
        const Entry *entry = fifo_at(&commit->entries, (batch - commit->oldest) * sizeof *entry);
        start = entry->frames_end - commit->frames_dropped_bytes;
    }
    size_t len = fifo_len(&commit->frames) - start;
    *frames = bytes_of(len > 0 ? fifo_at(&commit->frames, start) : NULL, len);
    return true;
}

// Time counts against leases only between acknowledgements that follow each other closely, so a
// server that was frozen, or had no replica, expires nobody for it.
static void advance_service_clock(Server *server) {
    uint64_t elapsed_us = server_now_us(server) - server->service_read_us;
    server->service_us += MIN_OF(elapsed_us, 2 * timer_interval_us(&server->timer));
    server->service_read_us = server_now_us(server);
}

void commit_acknowledged(Server *server, uint64_t batch, uint64_t backed_up) {
    Commit *commit = &server->commit;
    if (batch <= commit->acknowledged && backed_up == commit->backed_up)
        return;
    if (batch > commit->acknowledged)
        advance_service_clock(server);
    commit->acknowledged = MAX_OF(commit->acknowledged, batch);
    commit->backed_up = backed_up;
    while (commit->oldest <= batch) {
        const Entry *entry = fifo_at(&commit->entries, 0);
        if (entry->requests > 0)
            inspect_committed(server->inspector, server->timer.now, entry->requests,
                              entry->sealed_us - entry->first_request_us,
                              server_now_us(server) - entry->first_request_us);
        drop_oldest(commit);
    }
    outbox_release(server);
}
