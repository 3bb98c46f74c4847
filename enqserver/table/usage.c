#include "enqserver/table/usage.h"

#include "enqserver/table/census.h"
#include "enqserver/table/owners.h"
#include "enqserver/table/rows.h"

enum {
    OVERSIZED_EPISODE_S = 60
};

static uint64_t owner_count(const Table *table) {
    return (uint64_t)dictionary_count(&table->dictionaries[KIND_DIALOG]) +
           dictionary_count(&table->dictionaries[KIND_UPDATE]);
}

void usage_changed(Table *table) {
    TableUsage *peaks = &table->peaks;
    peaks->locks.peak = MAX_OF(peaks->locks.peak, table->held_rows);
    peaks->arguments.peak = MAX_OF(peaks->arguments.peak, table->keys.exact.count);
    peaks->owners.peak = MAX_OF(peaks->owners.peak, owner_count(table));
    peaks->bytes.peak = MAX_OF(peaks->bytes.peak, table_bytes(table));
    episode_update(&table->full, table_bytes(table));
}

TableUsage table_usage(const Table *table) {
    const TableUsage *peaks = &table->peaks;
    uint64_t bytes_max = table->service.bytes_max, rows_max = bytes_max / ROW_COST_BYTES;
    uint64_t owner_bytes_min = ENTRY_COST_BYTES + ROW_COST_BYTES / SLOT_COUNT;
    return (TableUsage){
        .locks = {table->held_rows, peaks->locks.peak, rows_max},
        .arguments = {table->keys.exact.count, peaks->arguments.peak, rows_max},
        .owners = {owner_count(table), peaks->owners.peak, bytes_max / owner_bytes_min},
        .bytes = {table_bytes(table), peaks->bytes.peak, bytes_max},
    };
}

static Account *account_of(Table *table, const Entry *owner, unsigned quota) {
    return quota == QUOTA_OF_SESSION ? session_account(table, owner)
                                     : identity_account(table, owner);
}

static inline size_t counted_bytes(Table *table, const Entry *owner, unsigned quota) {
    if (quota == QUOTA_OF_OWNER)
        return owner_quota_bytes(owner);
    const Account *account = account_of(table, owner, quota);
    return account ? account->bytes : 0;
}

Shortage usage_find_shortage(Table *table, const uint32_t *owner, unsigned grown_slots) {
    static const char *const messages[QUOTA_COUNT] = {
        [QUOTA_OF_OWNER] = "the owner has reached its quota of the lock table",
        [QUOTA_OF_SESSION] = "the session has reached its quota of the lock table",
        [QUOTA_OF_IDENTITY] = "the client identity has reached its quota of the lock table",
    };
    // Nobody is past a quota while the whole table is below it.
    for (unsigned quota = 0; quota < QUOTA_COUNT && table_bytes(table) > table->quota_bytes;
         quota++)
        EACH_SLOT (slot, grown_slots)
            if (counted_bytes(table, entry_at(table, slot, owner[slot]), quota) >
                table->quota_bytes)
                return (Shortage){ENQ__RESULT__QUOTA_EXCEEDED, messages[quota], slot, quota};
    if (table_bytes(table) <= table->service.bytes_max)
        return (Shortage){0};
    return (Shortage){ENQ__RESULT__TABLE_FULL, "the lock table is full (enque/table_size)",
                      .slot = grown_slots >> KIND_UPDATE ? KIND_UPDATE : KIND_DIALOG};
}

// An episode lasts until a tenth of what was held at its start has been released.
static bool begins(Episode *episode, size_t bytes) {
    if (episode->ends_below_bytes)
        return false;
    episode->ends_below_bytes = bytes - bytes / 10;
    return true;
}

static bool begins_episode(Table *table, Shortage shortage, Bytes id, const Caller *caller) {
    if (shortage.result == ENQ__RESULT__TABLE_FULL && table->records->row_count > 0)
        return begins(&table->full, table_bytes(table));
    uint32_t found = entry_find(table, shortage.slot, id);
    Entry *owner = found ? entry_at(table, shortage.slot, found) : NULL;
    if (shortage.result == ENQ__RESULT__QUOTA_EXCEEDED && shortage.quota != QUOTA_OF_OWNER) {
        const Entry newcomer = {caller->identity, .session = caller->session};
        Account *account = account_of(table, owner ? owner : &newcomer, shortage.quota);
        if (account && account->bytes > 0)
            return begins(&account->over_quota, account->bytes);
    } else if (shortage.result == ENQ__RESULT__QUOTA_EXCEEDED && owner) {
        return begins(&owner_holding(table, shortage.slot, owner)->over_quota,
                      owner_quota_bytes(owner));
    }
    // One request was too large by itself, so there is no release to wait for.
    if (caller->now_s < table->oversized_until_s)
        return false;
    table->oversized_until_s = caller->now_s + OVERSIZED_EPISODE_S;
    return true;
}

void usage_note_overflow(Table *table, Shortage shortage, Bytes owner, const Caller *caller) {
    if (!begins_episode(table, shortage, owner, caller))
        return;
    if (table->service.overflowed)
        table->service.overflowed(table->service.context, caller, owner, shortage.message);
    census_record_overflow(table, shortage.result, owner, caller->now_s);
}
