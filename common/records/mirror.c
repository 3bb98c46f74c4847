#include "common/records/mirror.h"

#include "common/records/deltas.h"
#include "common/records/lifetime.h"
#include "common/records/mark.h"

void records_mirror_durable(Records *records, Buffer *out) {
    records->mirror = (Mirror){.out = out};
}

void mirror_entry(const Mirror *mirror, Kind kind, uint32_t id, const Entry *entry) {
    if (entry->has_lifetime) {
        Lifetime kept = lifetime_as_kept(entry_lifetime(entry));
        write_lifetime(mirror->out, id, entry, &kept);
    } else {
        write_entry(mirror->out, kind, id, entry);
    }
}

// The entries go before the row, so that nobody needs to know what the receiver has. Only those of
// the row just before are left out: that row still names them, so they have not changed.
void mirror_row(Mirror *mirror, const Records *records, RowId id, const Row *row) {
    bool is_durable = row && row->durable;
    if (!is_durable || mirror->out->len == 0)
        *mirror = (Mirror){.out = mirror->out};
    if (!is_durable) {
        write_row_delete(mirror->out, id);
        return;
    }
    Row part = *row;
    EACH_SLOT (slot, ~row_durable_slots(records, row))
        part.owner[slot] = 0;
    for (Kind kind = 0; kind < KIND_COUNT; kind++) {
        uint32_t named = row_entry(&part, kind);
        const Entry *entry = entries_get(&records->entries[kind], named);
        if (entry && named != mirror->last_entries[kind])
            mirror_entry(mirror, kind, named, entry);
        mirror->last_entries[kind] = named;
    }
    write_row(mirror->out, records, id, &part);
}

static bool mark_is_durable(Bytes packed) {
    Mark mark;
    return packed.len > 0 && mark_unpack(packed, &mark) && mark.is_durable;
}

void mirror_mark(Mirror *mirror, const Records *records, uint32_t id, Bytes packed) {
    const Entry *old = entries_get(&records->marks, id);
    if (mark_is_durable(packed))
        write_mark(mirror->out, id, packed);
    else if (old && mark_is_durable(entry_text(old)))
        write_mark(mirror->out, id, bytes_of(NULL, 0));
}

static void write_if_durable(void *mirror, const Records *records, unsigned section, uint32_t id) {
    const Entry *mark = section == SECTION_MARKS ? entries_get(&records->marks, id) : NULL;
    if (mark)
        mirror_mark(mirror, records, id, entry_text(mark));
    else if (section == SECTION_ROWS && records_row_at(records, id)->durable)
        mirror_row(mirror, records, id, records_row_at(records, id));
}

bool records_snapshot_durable_step(const Records *records, uint64_t *cursor, size_t bytes,
                                   Buffer *out) {
    if (*cursor == cursor_of(SECTION_COUNTERS, 0)) {
        write_token(out, records->last_token);
        write_clock(out, records->clock_ms);
        *cursor = cursor_of(SECTION_ROWS, 0);
    }
    if (records->durable_count == 0)
        *cursor = MAX_OF(*cursor, cursor_of(SECTION_MARKS, 0));
    return write_records(records, cursor, bytes, out, write_if_durable, &(Mirror){.out = out});
}
