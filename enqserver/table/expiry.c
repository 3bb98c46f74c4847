#include "enqserver/table/expiry.h"

#include "common/records/deltas.h"
#include "common/records/lifetime.h"
#include "enqserver/table/owners.h"

enum {
    TICK_MS = 32,
    BUCKETS = 16384,
    IN_HAND = BUCKETS, // The list of the owners that are being looked at.
};

// The first owner of a list has this and its bucket as its `previous`.
#define HEAD_OF_BUCKET ((uint32_t)1 << 31)

// The ticks start a round above 0, so that there is always a round before.
static uint64_t tick_at(uint64_t ms) {
    return ms / TICK_MS + BUCKETS;
}

static OwnerIndex *links_of(const Table *table, uint32_t owner) {
    return owner_index(entry_at(table, KIND_DIALOG, owner));
}

static void set_first(Table *table, uint32_t bucket, uint32_t owner) {
    table->expiry.buckets[bucket] = owner;
    if (owner)
        links_of(table, owner)->previous = HEAD_OF_BUCKET | bucket;
}

void expiry_add(Table *table, uint32_t owner) {
    Expiry *expiry = &table->expiry;
    if (!expiry->buckets)
        expiry->buckets = allocate_zeroed((BUCKETS + 1) * sizeof *expiry->buckets);
    uint64_t ends_ms = entry_lifetime(entry_at(table, KIND_DIALOG, owner))->ends_ms;
    uint32_t bucket = (tick_at(MAX_OF(ends_ms, table->records->now_ms)) + 1) % BUCKETS;
    uint32_t next = links_of(table, owner)->next = expiry->buckets[bucket];
    if (next)
        links_of(table, next)->previous = owner;
    set_first(table, bucket, owner);
    expiry->count++;
}

void expiry_remove(Table *table, uint32_t owner) {
    const OwnerIndex *links = links_of(table, owner);
    if (links->previous & HEAD_OF_BUCKET)
        table->expiry.buckets[links->previous & ~HEAD_OF_BUCKET] = links->next;
    else
        links_of(table, links->previous)->next = links->next;
    if (links->next)
        links_of(table, links->next)->previous = links->previous;
    table->expiry.count--;
}

// A standby's wheel knows nothing of the renewals that it has seen, so every bucket is due.
void expiry_begin(Table *table) {
    Expiry *expiry = &table->expiry;
    expiry->began_ms = expiry->due_ms = table->records->now_ms = table->records->clock_ms;
    expiry->last_tick = tick_at(expiry->due_ms) - BUCKETS;
}

void table_set_time(Table *table, uint64_t served_ms, uint64_t margin_ms) {
    Expiry *expiry = &table->expiry;
    table->records->now_ms = expiry->began_ms + served_ms;
    expiry->due_ms = table->records->now_ms - MIN_OF(margin_ms, served_ms);
    if (expiry->count == 0)
        expiry->last_tick = tick_at(expiry->due_ms);
}

static bool clock_is_stale(const Records *records) {
    return records->now_ms >= records->clock_ms + CLOCK_RECORD_INTERVAL_MS;
}

void expiry_record_clock(Table *table) {
    if (!clock_is_stale(table->records))
        return;
    records_set_clock(table->records, table->records->now_ms);
    write_clock(table->service.deltas, table->records->clock_ms);
}

static bool has_due_buckets(const Expiry *expiry) {
    return expiry->buckets[IN_HAND] || expiry->last_tick < tick_at(expiry->due_ms);
}

bool expiry_has_work(const Table *table) {
    return table->expiry.count > 0 &&
           (has_due_buckets(&table->expiry) || clock_is_stale(table->records));
}

// It goes back into the wheel first, and stays there if a sweep holds its release up.
static void look_at(Table *table, uint32_t id) {
    const Entry *owner = entry_at(table, KIND_DIALOG, id);
    expiry_remove(table, id);
    expiry_add(table, id);
    budget_spend(&table->budget, ROW_CHANGE_NS);
    if (entry_lifetime(owner)->ends_ms >= table->expiry.due_ms)
        return;
    uint8_t text[OWNER_BYTES_MAX];
    Enq__Release release = ENQ__RELEASE__INIT;
    release.owner = bytes_of(memcpy(text, entry_text(owner).data, owner->len), owner->len);
    uint64_t end_ns = table->budget.end_ns;
    if (!table_release(table, &(Caller){.is_operator = true}, &release).is_put_off &&
        table->expired)
        table->expired(table->queue, release.owner);
    table->budget.end_ns = end_ns;
}

void expiry_step(Table *table) {
    Expiry *expiry = &table->expiry;
    if (expiry->count == 0)
        return;
    expiry_record_clock(table);
    while (has_due_buckets(expiry) && !budget_is_spent(&table->budget)) {
        if (expiry->buckets[IN_HAND]) {
            look_at(table, expiry->buckets[IN_HAND]);
            continue;
        }
        uint32_t bucket = ++expiry->last_tick % BUCKETS;
        set_first(table, IN_HAND, expiry->buckets[bucket]);
        set_first(table, bucket, 0);
        budget_spend(&table->budget, 1);
    }
}
