// A table's life, and reading its records.
#include "common/table/records.h"

#include <stdlib.h>

enum {
    WIRE_TYPE_BITS = 3
};

Table *table_new(uint64_t hash_key) {
    Table *table = allocate_zeroed(sizeof *table);
    table->rows.item_size = sizeof(Row);
    table->histories.item_size = sizeof(History);
    table->session_owners.item_size = sizeof(EntryRef);
    EACH_SLOT (slot, BOTH_SLOTS)
        table->holdings[slot].item_size = sizeof(Holding);
    for (Kind kind = 0; kind < KIND_COUNT; kind++)
        dictionary_init(&table->dictionaries[kind], hash_key, &table->blobs);
    dictionary_init(&table->users, hash_key, &table->blobs);
    screen_init(&table->screen);
    trie_init(&table->trie, &table->rows);
    trie_init(&table->shared_trie, &table->rows);
    return table;
}

static void free_indexes(Table *table) {
    EACH_SLOT (slot, BOTH_SLOTS) {
        POOL_EACH (&table->holdings[slot], owner)
            if (holding_at(table, slot, owner)->rows)
                free(holding_at(table, slot, owner)->rows);
        pool_free(&table->holdings[slot]);
    }
    screen_free(&table->screen);
    trie_free(&table->trie);
    trie_free(&table->shared_trie);
    pool_free(&table->session_owners);
    dictionary_free(&table->users);
    buffer_free(&table->leftovers);
    buffer_free(&table->change.edits);
    buffer_free(&table->change.histories);
    buffer_free(&table->change.idle_owners);
    buffer_free(&table->change.promoted_away);
    buffer_free(&table->found);
    buffer_free(&table->wishes);
    arena_free(&table->scratch);
}

void table_free(Table *table) {
    if (!table)
        return;
    free_indexes(table);
    POOL_EACH (&table->rows, id)
        if (row_at(table, id)->key.len > KEY_INLINE_BYTES)
            key_clear(&row_at(table, id)->key, &table->blobs);
    pool_free(&table->rows);
    pool_free(&table->histories);
    for (Kind kind = 0; kind < KIND_COUNT; kind++)
        dictionary_free(&table->dictionaries[kind]);
    for (size_t i = 0; i < OVERFLOWS_KEPT; i++)
        buffer_free(&table->overflows[i].packed);
    blobs_free(&table->blobs);
    free(table);
}

uint64_t table_row_count(const Table *table) {
    return table->row_count;
}

uint64_t table_last_token(const Table *table) {
    return table->last_token;
}

void table_raise_token(Table *table, uint64_t token) {
    table->last_token = MAX_OF(table->last_token, MIN_OF(token, TOKEN_END - 1));
}

void table_mirror_handed_over(Table *table, Buffer *out) {
    table->mirror = out;
}

void records_row_changed(Table *table, RowId id, RowDigest before, const Row *row) {
    RowDigest after = row ? row_digest(table, id, row) : (RowDigest){0};
    table->checksum += after.hash - before.hash;
    table->row_count += after.exists - before.exists;
    table->handed_over_count += after.backup - before.backup;
    if (row)
        table_raise_token(table, row_token(table, row));
    if (after.backup && table->mirror)
        write_handed_over(table->mirror, table, id, row);
    else if (before.backup && table->mirror)
        write_row_delete(table->mirror, id);
}

// A table that is still being copied may lack an entry.
static const Entry *entry_or_blank(const Table *table, const Row *row, Kind kind) {
    static const Entry blank;
    const Entry *entry = dictionary_get(&table->dictionaries[kind], row_entry(row, kind));
    return entry ? entry : &blank;
}

void row_view(const Table *table, RowId id, const Row *row, RowView *view) {
    const Entry *dialog = entry_or_blank(table, row, KIND_DIALOG);
    const Entry *update = entry_or_blank(table, row, KIND_UPDATE);
    *view = (RowView){
        .id = id,
        .name = entry_text(entry_or_blank(table, row, KIND_NAME)),
        .argument = key_argument(&row->key),
        .mode = row->key.mode,
        .owner = entry_text(dialog),
        .update_owner = entry_text(update),
        .owner_count = row->count[KIND_DIALOG],
        .update_count = row->count[KIND_UPDATE],
        .owner_session = dialog->session,
        .update_session = update->session,
        .backup = row->backup,
        .token = row_token(table, row),
        .granted_at_s = row->granted_at_s,
        .labels = entry_text(entry_or_blank(table, row, KIND_LABELS)),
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

RowId table_row_id_end(const Table *table) {
    return pool_end(&table->rows);
}

bool table_row(const Table *table, RowId id, RowView *row) {
    const Row *stored = row_get(table, id);
    if (stored)
        row_view(table, id, stored, row);
    return stored != NULL;
}

static void *allocate_in_arena(void *arena, size_t size) {
    return arena_allocate(arena, size);
}

static void leave_in_arena(void *arena, void *memory) {
    (void)arena;
    (void)memory;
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
    message->token = row->token;
    message->granted_at_s = row->granted_at_s;
    ProtobufCAllocator allocator = {allocate_in_arena, leave_in_arena, arena};
    message->labels = enq__labels__unpack(&allocator, row->labels.len, row->labels.data);
    message->id = row->id;
    message->owner_session = row->owner_session;
    message->update_session = row->update_session;
    return message;
}

uint64_t records_last_overflow(const Table *table) {
    uint64_t last = 0;
    for (size_t i = 0; i < OVERFLOWS_KEPT; i++)
        last = MAX_OF(last, table->overflows[i].number);
    return last;
}

Bytes table_overflow(const Table *table, size_t index) {
    uint64_t last = records_last_overflow(table);
    if (index >= MIN_OF(last, OVERFLOWS_KEPT))
        return bytes_of(NULL, 0);
    return buffer_bytes(&table->overflows[(last - index) % OVERFLOWS_KEPT].packed);
}
