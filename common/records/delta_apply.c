// Applies deltas. They may come from a damaged file, so each is checked whole before it counts.
#include "common/records/deltas.h"
#include "common/records/history.h"
#include "common/records/lifetime.h"
#include "common/records/mark.h"

#define CLOCK_MS_MAX ((uint64_t)1 << 60)

static inline uint64_t read_between(Reader *delta, uint64_t least, uint64_t most) {
    uint64_t number = reader_varint(delta);
    delta->failed |= number < least || number > most;
    return number;
}

static inline uint32_t read_id(Reader *delta) {
    return read_between(delta, 1, TABLE_ID_END - 1);
}

static EntryRef read_entry_ref(Reader *delta) {
    return read_between(delta, entry_ref(0, 1), entry_ref(0, TABLE_ID_END) - 1);
}

static inline void read_fixed(Reader *delta, void *number, size_t size) {
    Bytes bytes = reader_take(delta, size);
    if (bytes.len == size)
        memcpy(number, bytes.data, size);
}

static void read_history(Reader *delta, const Row *row, uint64_t latest, History *history) {
    *history = (History){.latest = latest};
    EACH_SLOT (slot, row_slots(row)) {
        for (size_t i = 0; i < SLOT_TOKEN_COUNT; i++) {
            uint64_t distance = read_between(delta, 0, history->latest);
            *slot_token_at(&history->slots[slot], i) =
                distance ? history->latest + 1 - distance : 0;
        }
    }
}

static inline void read_row_numbers(Reader *delta, unsigned flags, Row *row, RowNumbers *numbers) {
    uint64_t order = 0;
    uint32_t granted_at_s = 0;
    read_fixed(delta, &order, sizeof order);
    read_fixed(delta, &granted_at_s, sizeof granted_at_s);
    row->key.order = le64toh(order);
    numbers->granted_at_s = le32toh(granted_at_s);
    uint64_t first = row_first_token(row);
    delta->failed |= first == 0 || first >= TOKEN_END;
    numbers->token = first + read_between(delta, 0, TOKEN_END - 1 - first);
    row->key.name = read_id(delta);
    row->labels = read_id(delta);
    EACH_SLOT (slot, flags >> FLAG_SLOTS_SHIFT) {
        row->owner[slot] = read_id(delta);
        numbers->count[slot] = read_between(delta, 1, UINT32_MAX);
    }
    row->key.mode = flags & FLAG_MODE_MASK;
    row->backup = (flags & FLAG_BACKUP) != 0;
    row->founder = (flags & FLAG_FOUNDER) != 0;
    delta->failed |= !row_slots(row) || (row->backup && !row->owner[KIND_UPDATE]);
}

static RowDigest clear_row(Records *records, RowId id) {
    if (records->watcher)
        records->watcher->row_changes(records->watcher, id);
    Row *row = records_row_get(records, id);
    if (!row)
        return (RowDigest){0};
    RowDigest digest = row_digest(records, id, row);
    row_remove(records, id, row);
    return digest;
}

static bool apply_row(Records *records, Reader *delta) {
    RowId id = read_id(delta);
    unsigned flags = read_between(delta, 0, FLAGS_END - 1);
    Row read = {0};
    RowNumbers numbers = {0};
    read_row_numbers(delta, flags, &read, &numbers);
    History history;
    if (flags & FLAG_HISTORY)
        read_history(delta, &read, numbers.token, &history);
    Text argument;
    if (argument_parse(reader_bytes(delta), &argument) || delta->failed)
        return false;

    RowDigest before = clear_row(records, id);
    Row *row = pool_claim(&records->rows, id);
    *row = read;
    row_store_numbers(records, row, numbers);
    key_set_argument(&row->key, argument, &records->blobs);
    if (flags & FLAG_HISTORY)
        history_store(records, row, &history);
    records_row_changed(records, id, before, row);
    return true;
}

static bool apply_row_delete(Records *records, Reader *delta) {
    RowId id = read_id(delta);
    if (!delta->failed)
        records_row_changed(records, id, clear_row(records, id), NULL);
    return !delta->failed;
}

static void subtract_entry(Records *records, Kind kind, uint32_t id, const Entry *entry) {
    records_add_to_checksum(records, SECTION_ENTRIES + kind, id, -entry_hash(kind, id, entry));
}

// False if the indexes still have it, because a row names it.
static bool clear_entry(Records *records, EntryRef ref) {
    Entries *entries = &records->entries[ref_kind(ref)];
    const Entry *entry = entries_get(entries, ref_id(ref));
    if (!entry || entry->indexed)
        return !entry;
    subtract_entry(records, ref_kind(ref), ref_id(ref), entry);
    entries_remove(entries, ref_id(ref));
    return true;
}

static bool fits_kind(Kind kind, Bytes text) {
    if (kind == KIND_NAME)
        return !name_problem(text);
    if (kind == KIND_LABELS)
        return text.len <= PACKED_LABELS_BYTES_MAX;
    return text.len > 0 && text.len <= OWNER_BYTES_MAX;
}

static void add_entry(Records *records, EntryRef ref, uint32_t session, uint64_t identity) {
    Entry *entry = records_entry_at(records, ref_kind(ref), ref_id(ref));
    entry->session = session;
    entry->identity = identity;
    entry->published = true;
    records_add_to_checksum(records, SECTION_ENTRIES + ref_kind(ref), ref_id(ref),
                            entry_hash(ref_kind(ref), ref_id(ref), entry));
}

static bool apply_entry(Records *records, Reader *delta) {
    EntryRef ref = read_entry_ref(delta);
    Kind kind = ref_kind(ref);
    Bytes text = reader_bytes(delta);
    uint32_t session = kind <= KIND_UPDATE ? read_between(delta, 0, SESSIONS_MAX) : 0;
    uint64_t identity = kind <= KIND_UPDATE ? reader_varint(delta) : 0;
    if (delta->failed || !fits_kind(kind, text))
        return false;

    const Entry *entry = entries_get(&records->entries[kind], ref_id(ref));
    if (entry && entry->indexed && entry->session && !session && entry->identity == identity &&
        bytes_equal(entry_text(entry), text)) {
        subtract_entry(records, kind, ref_id(ref), entry);
        records->watcher->owner_detaches(records->watcher, kind, ref_id(ref));
    } else if (clear_entry(records, ref)) {
        entries_set(&records->entries[kind], ref_id(ref), text);
    } else {
        return false;
    }
    add_entry(records, ref, session, identity);
    return true;
}

static Lifetime read_lifetime(Reader *delta) {
    Lifetime lifetime = {.ends_ms = read_between(delta, 0, CLOCK_MS_MAX)};
    lifetime.kept_until_ms = lifetime.ends_ms + read_between(delta, 0, RENEWAL_HEADROOM_MS_MAX);
    lifetime.first_token = read_between(delta, 1, TOKEN_END - 1);
    lifetime.serial = lifetime.first_token + read_between(delta, 0, TOKEN_END - 1);
    lifetime.ttl_ms = read_between(delta, TTL_MS_MIN, TTL_MS_MAX);
    lifetime.has_lost_lock = read_between(delta, 0, 1);
    return lifetime;
}

static bool apply_lifetime(Records *records, Reader *delta) {
    uint32_t id = read_id(delta);
    Bytes text = reader_bytes(delta);
    uint64_t identity = reader_varint(delta);
    Lifetime lifetime = read_lifetime(delta);
    if (delta->failed || !fits_kind(KIND_DIALOG, text))
        return false;

    Entries *owners = &records->entries[KIND_DIALOG];
    const Entry *old = entries_get(owners, id);
    if (old && old->has_lifetime && old->identity == identity &&
        bytes_equal(entry_text(old), text)) {
        records_change_lifetime(records, id, &lifetime);
        return true;
    }
    if (!clear_entry(records, entry_ref(KIND_DIALOG, id)))
        return false;
    entries_set(owners, id, text);
    entries_add_lifetime(owners, id, &lifetime);
    add_entry(records, entry_ref(KIND_DIALOG, id), 0, identity);
    return true;
}

static bool apply_clock(Records *records, Reader *delta) {
    uint64_t clock_ms = read_between(delta, 0, CLOCK_MS_MAX);
    if (!delta->failed)
        records_set_clock(records, clock_ms);
    return !delta->failed;
}

static bool apply_entry_delete(Records *records, Reader *delta) {
    EntryRef ref = read_entry_ref(delta);
    return !delta->failed && clear_entry(records, ref);
}

static bool apply_token(Records *records, Reader *delta) {
    uint64_t token = read_between(delta, 0, TOKEN_END - 1);
    if (!delta->failed)
        records_raise_token(records, token);
    return !delta->failed;
}

static bool apply_overflow(Records *records, Reader *delta) {
    uint64_t number = read_between(delta, 1, INT64_MAX);
    Bytes packed = reader_bytes(delta);
    if (delta->failed || packed.len == 0 || packed.len > PACKED_OVERFLOW_BYTES_MAX)
        return false;
    records_set_overflow(records, number, packed);
    return true;
}

static bool apply_mark(Records *records, Reader *delta) {
    uint32_t id = read_id(delta);
    Bytes packed = reader_bytes(delta);
    if (delta->failed || packed.len > ENTRY_BYTES_MAX ||
        (packed.len > 0 && !mark_unpack(packed, &(Mark){0})))
        return false;
    records_set_mark(records, id, packed);
    return true;
}

bool records_apply(Records *records, uint64_t tag, Reader *delta) {
    switch (tag) {
    case DELTA_ROW:
        return apply_row(records, delta);
    case DELTA_ROW_DELETE:
        return apply_row_delete(records, delta);
    case DELTA_ENTRY:
        return apply_entry(records, delta);
    case DELTA_ENTRY_DELETE:
        return apply_entry_delete(records, delta);
    case DELTA_TOKEN:
        return apply_token(records, delta);
    case DELTA_OVERFLOW:
        return apply_overflow(records, delta);
    case DELTA_MARK:
        return apply_mark(records, delta);
    case DELTA_LIFETIME:
        return apply_lifetime(records, delta);
    case DELTA_CLOCK:
        return apply_clock(records, delta);
    default:
        return false;
    }
}
