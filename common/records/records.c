// The records' life, and reading them.
#include "common/records/deltas.h"
#include "common/records/history.h"
#include "common/records/lifetime.h"
#include "common/records/mirror.h"
#include "common/wire/frame.h"

#include <stdlib.h>

enum {
    WIRE_TYPE_BITS = 3
};

Records *records_new(void) {
    Records *records = allocate_zeroed(sizeof *records);
    records->rows = pool_of(sizeof(Row), &records->slabs);
    records->numbers = pool_of(sizeof(RowNumbers), &records->slabs);
    records->histories = pool_of(sizeof(History), &records->slabs);
    entries_init(&records->marks, &records->slabs, &records->blobs);
    for (Kind kind = 0; kind < KIND_COUNT; kind++)
        entries_init(&records->entries[kind], &records->slabs, &records->blobs);
    return records;
}

void records_free(Records *records) {
    if (!records)
        return;
    POOL_EACH (&records->rows, id)
        if (records_row_at(records, id)->key.len > KEY_INLINE_BYTES)
            key_clear(&records_row_at(records, id)->key, &records->blobs);
    pool_free(&records->rows);
    pool_free(&records->numbers);
    pool_free(&records->histories);
    entries_free(&records->marks);
    for (Kind kind = 0; kind < KIND_COUNT; kind++)
        entries_free(&records->entries[kind]);
    for (size_t i = 0; i < OVERFLOWS_KEPT; i++)
        buffer_free(&records->overflows[i].packed);
    blobs_free(&records->blobs);
    slabs_free(&records->slabs);
    free(records);
}

uint64_t records_row_count(const Records *records) {
    return records->row_count;
}

uint64_t records_last_token(const Records *records) {
    return records->last_token;
}

void records_raise_token(Records *records, uint64_t token) {
    records->last_token = MAX_OF(records->last_token, MIN_OF(token, TOKEN_END - 1));
}

static void drop_numbers(Records *records, Row *row) {
    pool_give(&records->numbers, row->numbers);
    records->extension_bytes -= sizeof(RowNumbers);
    row->extended = false;
}

void row_store_numbers(Records *records, Row *row, RowNumbers numbers) {
    if (numbers.token == row_first_token(row) && !numbers.history &&
        numbers.count[KIND_DIALOG] == (row->owner[KIND_DIALOG] != 0) &&
        numbers.count[KIND_UPDATE] == (row->owner[KIND_UPDATE] != 0)) {
        if (row->extended)
            drop_numbers(records, row);
        row->granted_at_s = numbers.granted_at_s;
        return;
    }
    if (!row->extended) {
        row->numbers = pool_take(&records->numbers);
        records->extension_bytes += sizeof(RowNumbers);
        row->extended = true;
    }
    *POOL_AT(&records->numbers, RowNumbers, row->numbers) = numbers;
}

void row_remove(Records *records, RowId id, Row *row) {
    if (row->extended) {
        history_reset(records, row, 0);
        drop_numbers(records, row);
    }
    key_clear(&row->key, &records->blobs);
    *row = (Row){0};
    pool_give(&records->rows, id);
}

void records_row_changed(Records *records, RowId id, RowDigest before, Row *row) {
    if (row)
        row->durable = row_durable_slots(records, row) != 0;
    RowDigest after = row ? row_digest(records, id, row) : (RowDigest){0};
    records_add_to_checksum(records, SECTION_ROWS, id, after.hash - before.hash);
    if (cursor_of(SECTION_ROWS, id) < records->recount.cursor)
        records->recount.row_count += after.exists - before.exists;
    records->row_count += after.exists - before.exists;
    records->durable_count += after.durable - before.durable;
    if (row)
        records_raise_token(records, row_token(records, row));
    if ((after.durable || before.durable) && records->mirror.out)
        mirror_row(&records->mirror, records, id, row);
}

// A table that is still being copied may lack an entry.
static const Entry *entry_or_blank(const Records *records, const Row *row, Kind kind) {
    static const Entry blank;
    const Entry *entry = entries_get(&records->entries[kind], row_entry(row, kind));
    return entry ? entry : &blank;
}

void row_view(const Records *records, RowId id, const Row *row, RowView *view) {
    const Entry *dialog = entry_or_blank(records, row, KIND_DIALOG);
    const Entry *update = entry_or_blank(records, row, KIND_UPDATE);
    RowNumbers numbers = row_numbers(records, row);
    *view = (RowView){
        .id = id,
        .name = entry_text(entry_or_blank(records, row, KIND_NAME)),
        .argument = key_argument(&row->key),
        .mode = row->key.mode,
        .owner = entry_text(dialog),
        .update_owner = entry_text(update),
        .owner_count = numbers.count[KIND_DIALOG],
        .update_count = numbers.count[KIND_UPDATE],
        .owner_session = dialog->session,
        .update_session = update->session,
        .backup = row->backup,
        .time_left_ms =
            dialog->has_lifetime ? lifetime_left_ms(records, entry_lifetime(dialog)) : 0,
        .token = numbers.token,
        .granted_at_s = numbers.granted_at_s,
        .labels = entry_text(entry_or_blank(records, row, KIND_LABELS)),
    };
}

// Every field of enq.Labels is length-prefixed.
Bytes label_of(Bytes labels, LabelField field) {
    Bytes found = {0};
    for (Reader reader = reader_of(labels); reader.left > 0 && !reader.failed;) {
        uint64_t number = reader_varint(&reader) >> WIRE_TYPE_BITS;
        Bytes value = reader_bytes(&reader);
        if (number == field)
            found = value;
    }
    return found;
}

RowId records_row_id_end(const Records *records) {
    return pool_end(&records->rows);
}

bool records_row(const Records *records, RowId id, RowView *row) {
    const Row *stored = records_row_get(records, id);
    if (stored)
        row_view(records, id, stored, row);
    return stored != NULL;
}

Enq__Row *row_message(const RowView *row, Arena *arena) {
    Enq__Row *message = arena_allocate(arena, sizeof *message);
    enq__row__init(message);
    message->name = arena_copy(arena, row->name);
    message->argument = arena_copy(arena, row->argument);
    message->mode = row->mode;
    message->owner = arena_copy(arena, row->owner);
    message->owner_count = row->owner_count;
    message->update_owner = arena_copy(arena, row->update_owner);
    message->update_count = row->update_count;
    message->backup = row->backup;
    message->time_left_ms = row->time_left_ms;
    message->token = row->token;
    message->granted_at_s = row->granted_at_s;
    message->labels = frame_decode(&enq__labels__descriptor, row->labels, arena);
    message->id = row->id;
    message->owner_session = row->owner_session;
    message->update_session = row->update_session;
    return message;
}

uint64_t records_last_overflow(const Records *records) {
    uint64_t last = 0;
    for (size_t i = 0; i < OVERFLOWS_KEPT; i++)
        last = MAX_OF(last, records->overflows[i].number);
    return last;
}

Bytes records_overflow(const Records *records, size_t index) {
    uint64_t last = records_last_overflow(records);
    if (index >= MIN_OF(last, OVERFLOWS_KEPT))
        return bytes_of(NULL, 0);
    return buffer_bytes(&records->overflows[(last - index) % OVERFLOWS_KEPT].packed);
}
