#include "tests/fuzz/samples.h"

#include "common/base/limits.h"
#include "tests/unit/table/copies.h"

Enq__LockRequest *sample_lock(const char *owner, const char *argument, Enq__Mode mode) {
    static Enq__Lock lock, *list[] = {&lock};
    static Enq__LockRequest request;
    lock = *MESSAGE(Lock, lock, .name = TEXT("T"), .argument = TEXT(argument), .mode = mode);
    request = *MESSAGE(LockRequest, lock_request, .owner = TEXT(owner), .n_locks = 1, .locks = list,
                       .unlocks = list);
    return &request;
}

uint64_t sample_snapshot(Buffer *deltas) {
    State *state = state_new();
    Table *table = index_fully(state->records, 1);
    Buffer changes = {0};
    table_serve(table, &(TableService){.bytes_max = MIB, .quota_percent = 50, .deltas = &changes});
    sessions_open(&state->sessions, 1, &(SessionProfile){.lease_ms = 100}, NULL);
    sessions_cache(&state->sessions, 1, LANE_REPLIES, 1, 7, TEXT("\2\10\7"), NULL);
    Caller caller = {.session = 1, .labels = TEXT("\12\1u")};
    lock_now(table, &caller, sample_lock("a", "k1", ENQ__MODE__E));
    lock_now(table, &caller, sample_lock("a", "g\xEF\xBF\xBF", ENQ__MODE__S));
    lock_now(table, &caller, sample_lock("b", "k2", ENQ__MODE__O));
    table_hand_over(table, &caller, MESSAGE(HandOver, hand_over, .update_owner = TEXT("b")));
    for (SnapshotCursor cursor = {0}; !state_snapshot_step(state, &cursor, MIB, deltas);)
        continue;
    uint64_t checksum = state_checksum(state);
    table_free(table);
    state_free(state);
    buffer_free(&changes);
    return checksum;
}
