#include "common/records/lifetime.h"

#include "common/records/deltas.h"
#include "common/records/mirror.h"

static bool differ_in_backup(const Lifetime *a, const Lifetime *b) {
    return a->kept_until_ms != b->kept_until_ms || a->ttl_ms != b->ttl_ms ||
           a->first_token != b->first_token || a->serial != b->serial ||
           a->has_lost_lock != b->has_lost_lock;
}

void records_change_lifetime(Records *records, uint32_t owner, const Lifetime *changed) {
    const Entry *entry = records_entry_at(records, KIND_DIALOG, owner);
    bool is_mirrored = records->mirror.out && differ_in_backup(entry_lifetime(entry), changed);
    uint64_t hash_before = entry_hash(KIND_DIALOG, owner, entry);
    *entry_lifetime(entry) = *changed;
    records_add_to_checksum(records, SECTION_ENTRIES + KIND_DIALOG, owner,
                            entry_hash(KIND_DIALOG, owner, entry) - hash_before);
    if (is_mirrored)
        mirror_entry(&records->mirror, KIND_DIALOG, owner, entry);
}

void records_set_clock(Records *records, uint64_t clock_ms) {
    records->now_ms = records->clock_ms = clock_ms;
    if (records->mirror.out)
        write_clock(records->mirror.out, clock_ms);
}
