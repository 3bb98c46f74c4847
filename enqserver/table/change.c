#include "enqserver/table/change.h"

#include "common/records/deltas.h"
#include "common/records/history.h"
#include "enqserver/table/owners.h"
#include "enqserver/table/rows.h"
#include "enqserver/table/usage.h"

enum {
    LEFTOVERS_PER_COMMIT = 64
};

// A row as it was before the change.
typedef struct {
    RowId id;
    RowDigest digest;
    uint32_t owner[SLOT_COUNT];
    RowNumbers numbers;
} Edit;

static inline Edit *add_edit(Table *table) {
    Edit *edit = (Edit *)buffer_reserve(&table->change.edits, sizeof *edit);
    table->change.edits.len += sizeof *edit;
    return edit;
}

size_t change_edit_count(const Table *table) {
    return table->change.edits.len / sizeof(Edit);
}

static inline const Edit *edit_at(const Table *table, size_t index) {
    return (const Edit *)table->change.edits.data + index;
}

RowId change_edited_row(const Table *table, size_t index) {
    return edit_at(table, index)->id;
}

uint32_t change_add_entry(Table *table, Kind kind, Bytes text) {
    uint32_t id = dictionary_add(&table->dictionaries[kind], text);
    index_entry(table, kind, id);
    return id;
}

uint32_t change_add_owner(Table *table, Kind slot, Bytes id, uint32_t session, uint64_t identity,
                          const Lifetime *lifetime) {
    uint32_t owner = dictionary_add(&table->dictionaries[slot], id);
    if (lifetime)
        entries_add_lifetime(&table->records->entries[slot], owner, lifetime);
    entry_at(table, slot, owner)->session = session;
    entry_at(table, slot, owner)->identity = identity;
    index_entry(table, slot, owner);
    return owner;
}

RowId change_add_row(Table *table, Probe *probe, uint32_t labels, bool founder, uint64_t now_s) {
    RowId id = pool_take(&table->records->rows);
    Row *row = row_at(table, id);
    *row = (Row){
        .key = {.order = probe->order, .name = probe->name, .mode = probe->mode},
        .founder = founder,
        .touched = true,
        .labels = labels,
        .granted_at_s = MIN_OF(now_s, UINT32_MAX),
    };
    key_set_argument(&row->key, probe->argument, &table->records->blobs);
    REQUIRE(index_row(table, id, row, probe));
    *add_edit(table) = (Edit){.id = id};
    return id;
}

Row *change_edit(Table *table, RowId id) {
    Row *row = row_at(table, id);
    if (row->touched)
        return row;
    Edit *edit = add_edit(table);
    edit->id = id;
    edit->digest = row_digest(table->records, id, row);
    edit->numbers = row_numbers(table->records, row);
    memcpy(edit->owner, row->owner, sizeof edit->owner);
    if (edit->numbers.history) {
        History history = history_of(table->records, row);
        buffer_append(&table->change.histories, &history, sizeof history);
    }
    row->touched = true;
    return row;
}

void change_raise_count(Table *table, RowId id, Kind slot, uint32_t owner, uint32_t by) {
    Row *row = row_at(table, id);
    RowNumbers numbers = row_numbers(table->records, row);
    if (!row->owner[slot])
        fill_slot(table, id, row, slot, owner);
    numbers.count[slot] += by;
    row_store_numbers(table->records, row, numbers);
}

static void vacate(Table *table, RowId id, Row *row, Kind slot) {
    uint32_t owner = row->owner[slot];
    empty_slot(table, id, row, slot);
    if (entry_at(table, slot, owner)->uses == 0)
        ids_push(&table->change.idle_owners, entry_ref(slot, owner));
}

void change_lower_count(Table *table, RowId id, Kind slot, uint32_t by) {
    Row *row = change_edit(table, id);
    RowNumbers numbers = row_numbers(table->records, row);
    numbers.count[slot] -= MIN_OF(by, numbers.count[slot]);
    if (numbers.count[slot] == 0)
        vacate(table, id, row, slot);
    row_store_numbers(table->records, row, numbers);
    if (numbers.count[slot] == 0 && numbers.history) {
        History history = history_of(table->records, row);
        history.slots[slot] = (SlotTokens){0};
        history_store(table->records, row, &history);
    }
}

void change_clear_slots(Table *table, RowId id, unsigned slots) {
    EACH_SLOT (slot, slots & row_slots(row_at(table, id)))
        change_lower_count(table, id, slot, UINT32_MAX);
}

uint64_t change_token_before(const Table *table, RowId id) {
    for (size_t i = 0; i < change_edit_count(table); i++)
        if (edit_at(table, i)->id == id)
            return edit_at(table, i)->numbers.token;
    return row_token(table->records, row_at(table, id));
}

static void publish_entry(Table *table, Kind kind, uint32_t id) {
    Entry *entry = entry_at(table, kind, id);
    entry->published = true;
    records_add_to_checksum(table->records, SECTION_ENTRIES + kind, id,
                            entry_hash(kind, id, entry));
    write_entry(table->service.deltas, kind, id, entry);
}

void change_detach_owner(Table *table, Kind slot, uint32_t owner) {
    const Entry *entry = entry_at(table, slot, owner);
    if (!entry->session)
        return;
    records_add_to_checksum(table->records, SECTION_ENTRIES + slot, owner,
                            -entry_hash(slot, owner, entry));
    owners_detach(table, slot, owner);
    publish_entry(table, slot, owner);
}

static void drop_entry(Table *table, Kind kind, uint32_t id) {
    const Entry *entry = entry_at(table, kind, id);
    if (entry->published) {
        records_add_to_checksum(table->records, SECTION_ENTRIES + kind, id,
                                -entry_hash(kind, id, entry));
        write_entry_delete(table->service.deltas, kind, id);
    }
    if (entry->indexed)
        unindex_entry(table, kind, id);
    entries_remove(&table->records->entries[kind], id);
}

static inline void drop_if_unused(Table *table, Kind kind, uint32_t id) {
    if (entry_at(table, kind, id)->uses == 0 && entry_at(table, kind, id)->exists)
        drop_entry(table, kind, id);
}

static void drop_row(Table *table, RowId id, Row *row) {
    unindex_row(table, id, row);
    drop_if_unused(table, KIND_NAME, row->key.name);
    drop_if_unused(table, KIND_LABELS, row->labels);
    row_remove(table->records, id, row);
}

// Owners go last, when no delta names them any more.
static inline void finish(Table *table) {
    Change *change = &table->change;
    while (change->idle_owners.len > 0) {
        EntryRef ref = ids_pop(&change->idle_owners);
        drop_if_unused(table, ref_kind(ref), ref_id(ref));
    }
    change->edits.len = change->histories.len = 0;
}

void tell_sessions(Table *table, RowId id, unsigned slots, int notice_cause,
                   uint32_t except_session, bool in_full) {
    const Row *row = row_at(table, id);
    uint32_t told = 0;
    EACH_SLOT (slot, slots & row_slots(row)) {
        uint32_t session = entry_at(table, slot, row->owner[slot])->session;
        if (!session || session == told || session == except_session || !table->service.taken_away)
            continue;
        told = session;
        RowView view;
        if (in_full) {
            row_view(table->records, id, row, &view);
            budget_spend(&table->budget, NOTICE_NS);
        }
        table->service.taken_away(table->service.context, session, notice_cause,
                                  in_full ? &view : NULL);
    }
}

static inline void announce_losses(Table *table, const Edit *edit, const Row *row) {
    EACH_SLOT (slot, BOTH_SLOTS) {
        if (!edit->owner[slot] || edit->owner[slot] == row->owner[slot])
            continue;
        owners_end_episodes(table, entry_at(table, slot, edit->owner[slot]));
        if (table->loosened)
            table->loosened(table->queue, edit->id);
    }
}

// A session may change its own slot of a durable row without waiting for the disk.
static void count_durable_changes(Table *table, const Edit *edit, const Row *row) {
    RowNumbers numbers = row_numbers(table->records, row);
    EACH_SLOT (slot, BOTH_SLOTS) {
        bool is_replaced = edit->owner[slot] != row->owner[slot];
        const Entry *old = edit->owner[slot] ? entry_at(table, slot, edit->owner[slot]) : NULL;
        if (old && !old->session &&
            (is_replaced || numbers.count[slot] < edit->numbers.count[slot])) {
            table->durable_changes++;
            if (table->service.loosened_durable)
                table->service.loosened_durable(table->service.context, entry_text(old));
        } else if (row->owner[slot] && !entry_at(table, slot, row->owner[slot])->session) {
            table->durable_changes += is_replaced || numbers.token != edit->numbers.token ||
                                      numbers.count[slot] != edit->numbers.count[slot];
        }
    }
}

static inline void commit_edit(Table *table, const Edit *edit) {
    Row *row = row_at(table, edit->id);
    announce_losses(table, edit, row);
    if (!row_slots(row)) {
        if (edit->digest.durable)
            count_durable_changes(table, edit, row);
        if (edit->digest.exists)
            write_row_delete(table->service.deltas, edit->id);
        records_row_changed(table->records, edit->id, edit->digest, NULL);
        drop_row(table, edit->id, row);
        return;
    }
    row->touched = false;
    scanner_note_change(&table->scanner, edit->id);
    for (Kind kind = 0; kind < KIND_COUNT; kind++)
        if (row_entry(row, kind) && !entry_at(table, kind, row_entry(row, kind))->published)
            publish_entry(table, kind, row_entry(row, kind));
    write_row(table->service.deltas, table->records, edit->id, row);
    records_row_changed(table->records, edit->id, edit->digest, row);
    if (edit->digest.durable || row->durable)
        count_durable_changes(table, edit, row);
}

void change_commit(Table *table) {
    if (change_edit_count(table) == 0)
        return;
    for (size_t i = 0; i < change_edit_count(table); i++)
        commit_edit(table, edit_at(table, i));
    finish(table);
    for (size_t i = 0; i < LEFTOVERS_PER_COMMIT && table->leftovers.len > 0; i++) {
        EntryRef ref = ids_pop(&table->leftovers);
        const Entry *entry = entry_at(table, ref_kind(ref), ref_id(ref));
        if (entry->exists && !entry->indexed)
            drop_entry(table, ref_kind(ref), ref_id(ref));
    }
    usage_changed(table);
}

static void restore_slots(Table *table, const Edit *edit, Row *row) {
    RowNumbers numbers = row_numbers(table->records, row);
    EACH_SLOT (slot, BOTH_SLOTS) {
        if (row->owner[slot] && row->owner[slot] != edit->owner[slot])
            vacate(table, edit->id, row, slot);
        if (slot == KIND_UPDATE)
            row->backup = edit->digest.backup;
        if (row->owner[slot] != edit->owner[slot])
            fill_slot(table, edit->id, row, slot, edit->owner[slot]);
        numbers.count[slot] = edit->numbers.count[slot];
    }
    row_store_numbers(table->records, row, numbers);
}

void change_roll_back(Table *table) {
    Buffer *histories = &table->change.histories;
    for (size_t i = change_edit_count(table); i > 0; i--) {
        const Edit *edit = edit_at(table, i - 1);
        Row *row = row_at(table, edit->id);
        restore_slots(table, edit, row);
        row->touched = false;
        if (!edit->digest.exists) {
            drop_row(table, edit->id, row);
            continue;
        }
        history_reset(table->records, row, edit->numbers.token);
        if (edit->numbers.history) {
            histories->len -= sizeof(History);
            history_store(table->records, row, (const History *)(histories->data + histories->len));
        }
    }
    finish(table);
}
