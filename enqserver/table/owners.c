#include "enqserver/table/owners.h"

#include "enqserver/table/expiry.h"

#include <stdlib.h>

enum {
    FIRST_CAPACITY = 6,
    SHRUNK_CAPACITY_MIN = 64,
};

_Static_assert(sizeof(OwnerIndex) == sizeof((Entry){0}.index), "it lies in the entry");

// ---- Accounts ----

static Bytes identity_of(const Entry *owner) {
    return bytes_of(&owner->identity, sizeof owner->identity);
}

Account *session_account(Table *table, const Entry *owner) {
    return owner->session ? &session_owners(table, owner->session)->account : NULL;
}

Account *identity_account(Table *table, const Entry *owner) {
    uint32_t id = owner->identity ? text_set_find(&table->identities, identity_of(owner)) : 0;
    return id ? pool_reach(&table->identity_accounts, id) : NULL;
}

static inline void charge(Table *table, const Entry *owner, int64_t bytes) {
    owner_index(owner)->charged_units += bytes / QUOTA_UNIT_BYTES;
    if (owner->session)
        session_account(table, owner)->bytes += bytes;
    if (owner->identity)
        identity_account(table, owner)->bytes += bytes;
}

static int64_t charged_bytes(const Entry *owner) {
    return (int64_t)owner_index(owner)->charged_units * QUOTA_UNIT_BYTES;
}

// A row counts once for a session: its dialog owner pays, or else its update owner.
static inline void charge_payer(Table *table, const Row *row, int64_t bytes) {
    Kind payer = row->owner[KIND_DIALOG] ? KIND_DIALOG : KIND_UPDATE;
    if (row->owner[payer])
        charge(table, entry_at(table, payer, row->owner[payer]), bytes);
}

void owners_end_episodes(Table *table, const Entry *owner) {
    if (holding_of(table, owner))
        episode_update(&holding_of(table, owner)->over_quota, owner_quota_bytes(owner));
    Account *accounts[] = {session_account(table, owner), identity_account(table, owner)};
    for (size_t i = 0; i < ARRAY_COUNT(accounts); i++)
        if (accounts[i])
            episode_update(&accounts[i]->over_quota, accounts[i]->bytes);
}

// ---- Owners ----

static OwnerIndex *index_of(const Table *table, EntryRef owner) {
    return owner_index(entry_at(table, ref_kind(owner), ref_id(owner)));
}

void owners_add(Table *table, Kind slot, uint32_t id, size_t cost) {
    const Entry *owner = entry_at(table, slot, id);
    *owner_index(owner) = (OwnerIndex){0};
    if (owner->identity) {
        uint32_t identity = text_set_use(&table->identities, identity_of(owner));
        if (text_set_at(&table->identities, identity)->uses == 1)
            *identity_account(table, owner) = (Account){0};
    }
    if (owner->session) {
        SessionOwners *session = session_owners(table, owner->session);
        owner_index(owner)->next = session->first_owner;
        if (session->first_owner)
            index_of(table, session->first_owner)->previous = entry_ref(slot, id);
        else
            session->account = (Account){0};
        session->first_owner = entry_ref(slot, id);
    }
    if (owner->has_lifetime)
        expiry_add(table, id);
    charge(table, owner, (int64_t)cost);
}

static inline void leave_session(Table *table, const Entry *owner) {
    if (!owner->session)
        return;
    const OwnerIndex *index = owner_index(owner);
    SessionOwners *session = session_owners(table, owner->session);
    session->account.bytes -= charged_bytes(owner);
    if (index->previous)
        index_of(table, index->previous)->next = index->next;
    else
        session->first_owner = index->next;
    if (index->next)
        index_of(table, index->next)->previous = index->previous;
}

void owners_detach(Table *table, Kind slot, uint32_t id) {
    leave_session(table, entry_at(table, slot, id));
    entry_at(table, slot, id)->session = 0;
}

void owners_remove(Table *table, Kind slot, uint32_t id) {
    const Entry *owner = entry_at(table, slot, id);
    leave_session(table, owner);
    if (owner->has_lifetime)
        expiry_remove(table, id);
    if (owner->identity) {
        identity_account(table, owner)->bytes -= charged_bytes(owner);
        text_set_unuse(&table->identities, text_set_find(&table->identities, identity_of(owner)));
    }
    Holding *holding = holding_of(table, owner);
    if (holding) {
        blob_give(&table->records->blobs, holding->rows, holding->capacity * sizeof(RowId));
        holding->rows = NULL;
        pool_give(&table->holdings, owner_index(owner)->rows & ~HAS_HOLDING);
    }
}

void owners_free(Table *table) {
    POOL_EACH (&table->holdings, id)
        free(POOL_AT(&table->holdings, Holding, id)->rows);
    pool_free(&table->holdings);
    pool_free(&table->sessions);
    free(table->expiry.buckets);
    text_set_free(&table->identities);
    pool_free(&table->identity_accounts);
}

// ---- Their rows ----

Holding *owner_holding(Table *table, Kind slot, Entry *owner) {
    if (holding_of(table, owner))
        return holding_of(table, owner);
    uint32_t id = pool_take(&table->holdings);
    uint32_t capacity = owner->uses < FIRST_CAPACITY ? FIRST_CAPACITY : 2 * CHAINED_ROWS_MAX;
    Holding *holding = POOL_AT(&table->holdings, Holding, id);
    *holding = (Holding){blob_take(&table->records->blobs, capacity * sizeof(RowId)),
                         .capacity = capacity};
    RowId next = owner_index(owner)->rows;
    for (uint32_t index = owner->uses; index-- > 0;) {
        Row *row = row_at(table, holding->rows[index] = next);
        next = row->place[slot];
        row->place[slot] = index;
    }
    owner_index(owner)->rows = id | HAS_HOLDING;
    return holding;
}

static void resize(Table *table, Holding *holding, uint32_t capacity) {
    holding->rows = blob_resize(&table->records->blobs, holding->rows,
                                holding->capacity * sizeof(RowId), capacity * sizeof(RowId));
    holding->capacity = capacity;
}

static void add_to_holding(Table *table, RowId id, Row *row, Kind slot, Entry *owner) {
    Holding *holding = owner_holding(table, slot, owner);
    if (owner->uses == holding->capacity)
        resize(table, holding, MAX_OF(holding->capacity, CHAINED_ROWS_MAX) * 2);
    holding->rows[row->place[slot] = owner->uses] = id;
    holding->handed_over += slot_is_handed_over(row, slot);
    if (mode_is_shared(row->key.mode)) {
        Probe probe;
        probe_of_key(&probe, &row->key);
        trie_insert(&table->trie, &holding->shared_rows, &probe, id);
    }
}

static void remove_from_holding(Table *table, const Row *row, Kind slot, const Entry *owner) {
    Holding *holding = holding_of(table, owner);
    RowId moved = holding->rows[row->place[slot]] = holding->rows[owner->uses];
    row_at(table, moved)->place[slot] = row->place[slot];
    if (holding->capacity > SHRUNK_CAPACITY_MIN && owner->uses < holding->capacity / 4)
        resize(table, holding, holding->capacity / 2);
    holding->handed_over -= slot_is_handed_over(row, slot);
    if (mode_is_shared(row->key.mode)) {
        Probe probe;
        probe_of_key(&probe, &row->key);
        trie_remove(&table->trie, &holding->shared_rows, &probe);
        budget_spend(&table->budget, TRIE_CHANGE_NS);
    }
}

void owners_add_row(Table *table, RowId id, Row *row, Kind slot, uint32_t owner, size_t cost) {
    Entry *entry = entry_at(table, slot, owner);
    OwnerIndex *index = owner_index(entry);
    if (index->rows & HAS_HOLDING || entry->uses == CHAINED_ROWS_MAX ||
        mode_is_shared(row->key.mode) || slot_is_handed_over(row, slot)) {
        add_to_holding(table, id, row, slot, entry);
    } else {
        row->place[slot] = index->rows;
        index->rows = id;
    }
    entry->uses++;
    index->quota_units += cost / QUOTA_UNIT_BYTES;
    charge_payer(table, row, -(int64_t)cost);
    row->owner[slot] = owner;
    charge_payer(table, row, (int64_t)cost);
}

void owners_remove_row(Table *table, RowId id, Row *row, Kind slot, size_t cost) {
    Entry *entry = entry_at(table, slot, row->owner[slot]);
    OwnerIndex *index = owner_index(entry);
    entry->uses--;
    if (index->rows & HAS_HOLDING) {
        remove_from_holding(table, row, slot, entry);
    } else {
        uint32_t *link = &index->rows;
        while (*link != id)
            link = &row_at(table, *link)->place[slot];
        *link = row->place[slot];
    }
    index->quota_units -= cost / QUOTA_UNIT_BYTES;
    charge_payer(table, row, -(int64_t)cost);
    row->owner[slot] = 0;
    charge_payer(table, row, (int64_t)cost);
}
