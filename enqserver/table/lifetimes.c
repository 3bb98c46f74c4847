// A renewal must outlast a power cut, but should not wait for the disk. So the backup file holds an
// end that lies ahead of the true one, by enough to cover the owner's next renewal. Each renewal
// moves that end on in the background, and waits only if it goes past the end that is on disk.
#include "enqserver/table/lifetimes.h"

#include "common/records/deltas.h"
#include "common/records/lifetime.h"
#include "enqserver/table/expiry.h"
#include "enqserver/table/request.h"
#include "enqserver/table/sweeps.h"

const char *ttl_problem(uint32_t ttl_ms) {
    return ttl_ms < TTL_MS_MIN || ttl_ms > TTL_MS_MAX
               ? "the time to live is not between a second and a week"
               : NULL;
}

static Lifetime *lifetime_of(const Table *table, uint32_t owner) {
    return entry_lifetime(entry_at(table, KIND_DIALOG, owner));
}

static uint64_t open_batch(const Table *table) {
    return *table->service.last_batch + 1;
}

static void store(Table *table, uint32_t owner, const Lifetime *changed) {
    records_change_lifetime(table->records, owner, changed);
    write_entry(table->service.deltas, KIND_DIALOG, owner, entry_at(table, KIND_DIALOG, owner));
}

Lifetime lifetime_first(const Table *table, uint32_t ttl_ms, uint64_t token) {
    uint64_t ends_ms = table->records->now_ms + ttl_ms;
    return (Lifetime){ends_ms, ends_ms, token, token, ttl_ms, .written_in = open_batch(table)};
}

// A power cut lengthens a lifetime by this. So only an owner that keeps renewing gets more than a
// few seconds: twice the time since its last renewal.
static uint64_t headroom_ms(const Table *table, const Lifetime *lifetime) {
    uint64_t now_ms = table->records->now_ms;
    uint64_t renewed_ms = lifetime->ends_ms - MIN_OF(lifetime->ttl_ms, lifetime->ends_ms);
    bool was_renewed = lifetime->kept_until_ms > lifetime->ends_ms && renewed_ms < now_ms;
    uint64_t wanted_ms = was_renewed ? 2 * (now_ms - renewed_ms) : 0;
    return MAX_OF(RENEWAL_HEADROOM_MS_MIN, MIN_OF(wanted_ms, RENEWAL_HEADROOM_MS_MAX));
}

static Lifetime renewed(Table *table, uint32_t owner, uint32_t ttl_ms) {
    Lifetime lifetime = *lifetime_of(table, owner);
    if (MAX_OF(lifetime.written_in, table->inherited_batch) <= *table->service.backed_up_batch)
        lifetime.on_disk_until_ms = lifetime.kept_until_ms;
    uint64_t ends_ms = table->records->now_ms + ttl_ms, headroom = headroom_ms(table, &lifetime);
    bool is_well_ahead = lifetime.kept_until_ms >= ends_ms + headroom * 2 / 3 &&
                         lifetime.kept_until_ms <= ends_ms + headroom;
    if (ends_ms > lifetime.ends_ms && !is_well_ahead) {
        lifetime.kept_until_ms = ends_ms + headroom;
        lifetime.on_disk_until_ms = MIN_OF(lifetime.on_disk_until_ms, lifetime.kept_until_ms);
        lifetime.written_in = open_batch(table);
    }
    lifetime.ends_ms = MAX_OF(lifetime.ends_ms, ends_ms);
    lifetime.ttl_ms = ttl_ms;
    return lifetime;
}

static void wait_for_disk(const Table *table, Lifetime *lifetime) {
    lifetime->on_disk_until_ms = 0;
    lifetime->written_in = open_batch(table);
}

static void report(Table *table, const Lifetime *lifetime, Verdict *verdict) {
    verdict->time_left_ms = lifetime_left_ms(table->records, lifetime);
    verdict->serial = lifetime->serial;
    verdict->is_durable = lifetime->ends_ms > lifetime->on_disk_until_ms;
    table->durable_changes += verdict->is_durable;
}

void lifetime_note_grant(Table *table, uint32_t owner, uint32_t ttl_ms, uint64_t serial,
                         Verdict *verdict) {
    expiry_record_clock(table);
    if (entry_at(table, KIND_DIALOG, owner)->published) {
        Lifetime lifetime = renewed(table, owner, ttl_ms);
        lifetime.serial = serial;
        if (serial == verdict->token)
            wait_for_disk(table, &lifetime);
        store(table, owner, &lifetime);
    }
    report(table, lifetime_of(table, owner), verdict);
}

Verdict lifetime_set_left(Table *table, uint32_t owner, uint32_t left_ms) {
    Lifetime lifetime = *lifetime_of(table, owner);
    lifetime.ends_ms = lifetime.kept_until_ms = table->records->now_ms + left_ms;
    wait_for_disk(table, &lifetime);
    expiry_remove(table, owner);
    store(table, owner, &lifetime);
    expiry_add(table, owner);
    Verdict verdict = {0};
    report(table, &lifetime, &verdict);
    return verdict;
}

void lifetime_note_loss(Table *table, RowId id) {
    uint32_t owner = row_at(table, id)->owner[KIND_DIALOG];
    const Lifetime *lifetime = owner ? lifetime_of(table, owner) : NULL;
    if (!lifetime || lifetime->has_lost_lock)
        return;
    Lifetime changed = *lifetime;
    changed.has_lost_lock = true;
    store(table, owner, &changed);
}

static Verdict why_not_renewed(const Table *table, const Lifetime *lifetime, uint64_t token) {
    if (!lifetime)
        return refusal(ENQ__RESULT__OWNER_IN_USE, "the owner has no time to live");
    if (lifetime->ends_ms < table->expiry.due_ms)
        return refusal(ENQ__RESULT__NOT_HELD, "the owner's time is up, and its locks are lost");
    if (token && (token < lifetime->first_token || token > lifetime->serial))
        return refusal(ENQ__RESULT__NOT_HELD,
                       "the locks of this token are lost; the owner holds only other ones");
    return lifetime->has_lost_lock ? lock_was_lost() : (Verdict){0};
}

static const char *parse_renewal(const Enq__Renew *request, Text *argument) {
    const char *problem = owner_problem(request->owner);
    if (!problem && request->ttl_ms > 0)
        problem = ttl_problem(request->ttl_ms);
    if (problem || !request->lock)
        return problem;
    problem = name_problem(request->lock->name);
    return problem ? problem : argument_parse(request->lock->argument, argument);
}

Verdict table_renew(Table *table, const Caller *caller, const Enq__Renew *request) {
    Text argument = {0};
    const char *problem = parse_renewal(request, &argument);
    if (problem)
        return refusal(ENQ__RESULT__INVALID, problem);
    if (table_owners_are_marked(table, request->owner, bytes_of(NULL, 0)))
        return put_off();
    uint32_t id = entry_find(table, KIND_DIALOG, request->owner);
    if (!id)
        return refusal(ENQ__RESULT__NOT_HELD,
                       "the owner holds no lock with a time to live; it has run out, or was "
                       "released");
    const Entry *owner = entry_at(table, KIND_DIALOG, id);
    allow_request(table, caller->search, 0);
    budget_spend(&table->budget, ROW_CHANGE_NS);
    if (may_have_promoted_rows(table, KIND_DIALOG, owner))
        return put_off();
    if (belongs_to_another(owner, caller))
        return not_permitted();
    Verdict verdict = why_not_renewed(table, entry_lifetime(owner), request->token);
    if (verdict.result)
        return verdict;
    const uint32_t owners[SLOT_COUNT] = {[KIND_DIALOG] = id};
    if (request->lock && !grant_holds(table, owners, request->token, request->lock->name, argument))
        return not_held_by_grant();
    Lifetime lifetime =
        renewed(table, id, request->ttl_ms ? request->ttl_ms : entry_lifetime(owner)->ttl_ms);
    store(table, id, &lifetime);
    report(table, &lifetime, &verdict);
    return verdict;
}
