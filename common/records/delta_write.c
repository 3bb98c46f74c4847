// Writes deltas, singly and as snapshots.
#include "common/records/deltas.h"
#include "common/records/history.h"

enum {
    ROW_NUMBERS_MAX = 16 + SLOT_COUNT * SLOT_TOKEN_COUNT,
    IDS_PER_SNAPSHOT_STEP = 64 * KIB,
};

static inline uint8_t *put(uint8_t *at, const void *bytes, size_t len) {
    return (uint8_t *)memcpy(at, bytes, len) + len;
}

// Each token as its distance below the one after the latest, or 0.
static uint8_t *put_tokens(uint8_t *at, const Records *records, const Row *row, unsigned slots) {
    History history = history_of(records, row);
    EACH_SLOT (slot, slots) {
        for (size_t i = 0; i < SLOT_TOKEN_COUNT; i++) {
            uint64_t token = *slot_token_at(&history.slots[slot], i);
            at = varint_write(at, token ? history.latest + 1 - token : 0);
        }
    }
    return at;
}

void write_row(Buffer *out, const Records *records, RowId id, const Row *row) {
    Bytes argument = key_argument(&row->key);
    uint64_t order = htole64(row->key.order);
    RowNumbers numbers = row_numbers(records, row);
    uint32_t granted_at_s = htole32(numbers.granted_at_s);
    uint8_t *at = buffer_reserve(out, ROW_NUMBERS_MAX * VARINT_BYTES_MAX + argument.len);
    *at++ = DELTA_ROW;
    at = varint_write(at, id);
    *at++ = row_flags(row, &numbers);
    at = put(at, &order, sizeof order);
    at = put(at, &granted_at_s, sizeof granted_at_s);
    at = varint_write(at, numbers.token - row_first_token(row));
    at = varint_write(at, row->key.name);
    at = varint_write(at, row->labels);
    EACH_SLOT (slot, row_slots(row))
        at = varint_write(varint_write(at, row->owner[slot]), numbers.count[slot]);
    if (numbers.history)
        at = put_tokens(at, records, row, row_slots(row));
    at = varint_write(at, argument.len);
    if (argument.len <= KEY_INLINE_BYTES)
        memcpy(at, row->key.place, KEY_INLINE_BYTES); // A fixed size is quicker.
    else
        memcpy(at, argument.data, argument.len);
    out->len = at + argument.len - out->data;
}

static void write_tag_and(Buffer *out, uint8_t tag, uint64_t number) {
    uint8_t *at = buffer_reserve(out, 1 + VARINT_BYTES_MAX);
    *at++ = tag;
    out->len = varint_write(at, number) - out->data;
}

void write_row_delete(Buffer *out, RowId id) {
    write_tag_and(out, DELTA_ROW_DELETE, id);
}

void write_lifetime(Buffer *out, uint32_t id, const Entry *owner, const Lifetime *lifetime) {
    write_tag_and(out, DELTA_LIFETIME, id);
    buffer_put_bytes(out, entry_text(owner));
    const uint64_t numbers[] = {owner->identity,
                                lifetime->ends_ms,
                                lifetime->kept_until_ms - lifetime->ends_ms,
                                lifetime->first_token,
                                lifetime->serial - lifetime->first_token,
                                lifetime->ttl_ms,
                                lifetime->has_lost_lock};
    for (size_t i = 0; i < ARRAY_COUNT(numbers); i++)
        buffer_put_varint(out, numbers[i]);
}

void write_clock(Buffer *out, uint64_t clock_ms) {
    write_tag_and(out, DELTA_CLOCK, clock_ms);
}

void write_entry(Buffer *out, Kind kind, uint32_t id, const Entry *entry) {
    if (entry->has_lifetime) {
        write_lifetime(out, id, entry, entry_lifetime(entry));
        return;
    }
    write_tag_and(out, DELTA_ENTRY, entry_ref(kind, id));
    buffer_put_bytes(out, entry_text(entry));
    if (kind <= KIND_UPDATE) {
        buffer_put_varint(out, entry->session);
        buffer_put_varint(out, entry->identity);
    }
}

void write_entry_delete(Buffer *out, Kind kind, uint32_t id) {
    write_tag_and(out, DELTA_ENTRY_DELETE, entry_ref(kind, id));
}

void write_token(Buffer *out, uint64_t token) {
    write_tag_and(out, DELTA_TOKEN, token);
}

void write_overflow(Buffer *out, const Overflow *overflow) {
    write_tag_and(out, DELTA_OVERFLOW, overflow->number);
    buffer_put_bytes(out, buffer_bytes(&overflow->packed));
}

void write_mark(Buffer *out, uint32_t id, Bytes packed) {
    write_tag_and(out, DELTA_MARK, id);
    buffer_put_bytes(out, packed);
}

static void write_record(void *out, const Records *records, unsigned section, uint32_t id) {
    const Row *row = section == SECTION_ROWS ? records_row_get(records, id) : NULL;
    const Entry *entry =
        section == SECTION_ROWS ? NULL : entries_get(records_entries(records, section), id);
    if (row)
        write_row(out, records, id, row);
    else if (entry && section == SECTION_MARKS)
        write_mark(out, id, entry_text(entry));
    else if (entry)
        write_entry(out, section - SECTION_ENTRIES, id, entry);
}

bool write_records(const Records *records, uint64_t *cursor, size_t bytes, const Buffer *out,
                   RecordWriter *write, void *context) {
    unsigned section = *cursor >> 32;
    uint32_t id = (uint32_t)*cursor;
    size_t start = out->len;
    for (size_t ids = 0; section < SECTION_END && ids < IDS_PER_SNAPSHOT_STEP; ids++) {
        id = pool_next(records_pool(records, section), id);
        if (id < pool_end(records_pool(records, section))) {
            write(context, records, section, id++);
        } else {
            section++;
            id = 0;
        }
        if (out->len - start >= MAX_OF(bytes, 1))
            break;
    }
    *cursor = cursor_of(section, id);
    return section == SECTION_END;
}

bool records_snapshot_step(const Records *records, uint64_t *cursor, size_t bytes, Buffer *out) {
    if (*cursor == cursor_of(SECTION_COUNTERS, 0)) {
        write_token(out, records->last_token);
        write_clock(out, records->clock_ms);
        for (size_t i = 0; i < OVERFLOWS_KEPT; i++)
            if (records->overflows[i].number)
                write_overflow(out, &records->overflows[i]);
        *cursor = cursor_of(SECTION_ENTRIES, 0);
    }
    return write_records(records, cursor, bytes, out, write_record, out);
}
