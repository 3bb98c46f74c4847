#include "tests/unit/table/copies.h"

#include "common/base/limits.h"
#include "common/base/memory.h"
#include "enqserver/table/layout.h"
#include "enqserver/table/request.h"

Records *table_records(const Table *table) {
    return table->records;
}

bool apply_deltas(Records *records, Bytes deltas) {
    Reader reader = reader_of(deltas);
    while (reader.left > 0)
        if (!records_apply(records, reader_varint(&reader), &reader))
            return false;
    return true;
}

static Records *copy_with(bool (*step)(const Records *, uint64_t *, size_t, Buffer *),
                          const Records *records) {
    Records *copy = records_new();
    Buffer chunk = {0};
    uint64_t cursor = 0;
    for (bool done = false; !done; chunk.len = 0) {
        done = step(records, &cursor, SNAPSHOT_CHUNK_BYTES, &chunk);
        REQUIRE(apply_deltas(copy, buffer_bytes(&chunk)));
    }
    buffer_free(&chunk);
    return copy;
}

Records *copy_by_snapshot(const Records *records) {
    return copy_with(records_snapshot_step, records);
}

Records *copy_durable(const Records *records) {
    return copy_with(records_snapshot_durable_step, records);
}

uint64_t recomputed_checksum(Records *records) {
    Drift drift;
    records_recount_begin(records);
    while (!records_recount_step(records, &drift))
        continue;
    records_recount_end(records);
    REQUIRE(drift.row_count == 0);
    return records_checksum(records) + drift.checksum;
}

Table *index_fully(Records *records, uint64_t hash_key) {
    Table *table = table_new(records, hash_key);
    TableIndexStatus status = TABLE_INDEX_MORE;
    while (status == TABLE_INDEX_MORE)
        status = table_index_step(table);
    if (status == TABLE_INDEX_DONE)
        return table;
    table_free(table);
    return NULL;
}

void discard_table(Table *table) {
    Records *records = table ? table_records(table) : NULL;
    table_free(table);
    records_free(records);
}

typedef struct {
    bool (*attempt)(void *context, Search *search);
    void *context;
    Search search;
    bool is_answered;
} Asking;

static void ask_again(void *context) {
    Asking *asking = context;
    asking->is_answered = asking->attempt(asking->context, &asking->search);
}

void until_answered(Table *table, bool (*attempt)(void *context, Search *search), void *context) {
    if (attempt(context, NULL))
        return;
    Asking asking = {attempt, context, .search = {ask_again, .context = &asking}};
    ask_again(&asking);
    while (!asking.is_answered) {
        uint64_t progress = table_progress(table);
        REQUIRE(table_has_work(table));
        table_work(table);
        if (!asking.is_answered && !asking.search.is_running && table_progress(table) != progress)
            ask_again(&asking);
    }
    search_reset(table, &asking.search);
}

void finish_work(Table *table) {
    while (table_has_work(table))
        table_work(table);
}

typedef struct {
    Table *table;
    Caller caller;
    const void *request;
    Verdict verdict;
} Call;

static bool try_lock(void *context, Search *search) {
    Call *call = context;
    call->caller.search = search;
    ParsedRequest parsed;
    if (!request_parse(call->table, &call->caller, call->request, &parsed, &call->verdict))
        return true;
    allow_request(call->table, search, parsed.lock_count);
    request_judge(call->table, &parsed, false, &call->verdict);
    return !call->verdict.is_put_off;
}

Verdict lock_now(Table *table, const Caller *caller, const Enq__LockRequest *request) {
    Call call = {table, *caller, .request = request};
    until_answered(table, try_lock, &call);
    return call.verdict;
}

static bool try_token(void *context, Search *search) {
    Call *call = context;
    call->verdict = table_check_token(call->table, search, call->request);
    return !call->verdict.is_put_off;
}

Verdict check_token_now(Table *table, const Enq__TokenCheck *check) {
    Call call = {table, .request = check};
    until_answered(table, try_token, &call);
    return call.verdict;
}

typedef struct {
    Table *table;
    size_t count;
    Enq__Overflow *top;
    Arena *arena;
} TopCall;

static bool try_top(void *context, Search *search) {
    const TopCall *call = context;
    return search && table_top(call->table, search, call->count, call->top, call->arena);
}

void top_now(Table *table, size_t count, Enq__Overflow *top, Arena *arena) {
    until_answered(table, try_top, &(TopCall){table, count, top, arena});
}

typedef struct {
    Table *table;
    Bytes name, argument;
    void (*visit)(void *context, const RowView *row);
    void *context;
} OverlapCall;

static bool try_overlap(void *context, Search *search) {
    const OverlapCall *call = context;
    return table_each_overlapping(call->table, search, call->name, call->argument, call->visit,
                                  call->context);
}

void each_overlapping_now(Table *table, Bytes name, Bytes argument,
                          void (*visit)(void *context, const RowView *row), void *context) {
    until_answered(table, try_overlap, &(OverlapCall){table, name, argument, visit, context});
}
