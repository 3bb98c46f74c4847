#include "tests/unit/table/world.h"

#include "common/base/limits.h"
#include "tests/unit/table/copies.h"

bool random_row(World *world, RowView *row) {
    uint64_t skipped = random_below(&world->workload, world->reference.count);
    for (RowId id = 1; id < records_row_id_end(table_records(world->table)); id++)
        if (table_row(world->table, id, row) && skipped-- == 0)
            return true;
    return false;
}

typedef struct {
    World *world;
    const Enq__Lock *lock;
    size_t next; // In the reference.
    RowId wanted_id;
    size_t wanted_index;
} Listing;

static bool skip_to_overlap(Listing *listing) {
    const Reference *reference = &listing->world->reference;
    for (; listing->next < reference->count; listing->next++) {
        const ReferenceRow *row = &reference->rows[listing->next];
        if (reference_overlap(row->name, row->argument, listing->lock))
            return true;
    }
    return false;
}

static void check_listed(void *context, const RowView *row) {
    Listing *listing = context;
    World *world = listing->world;
    CHECK(skip_to_overlap(listing));
    if (row->id == listing->wanted_id)
        listing->wanted_index = listing->next;
    CHECK(reference_row_equals(&world->reference.rows[listing->next++], row));
}

size_t check_overlapping(World *world, const Enq__Lock *lock, RowId wanted_id) {
    Listing listing = {world, lock, .wanted_id = wanted_id};
    each_overlapping_now(world->table, lock->name, lock->argument, check_listed, &listing);
    CHECK(!skip_to_overlap(&listing));
    return listing.wanted_index;
}

void check_tokens(World *world) {
    RowView row;
    if (!random_row(world, &row))
        return;
    Enq__TokenCheck check = {.name = row.name, .argument = row.argument};
    for (check.token = 0; check.token <= world->reference.last_token + 1; check.token++) {
        bool held = check_token_now(world->table, &check).result == ENQ__RESULT__OK;
        TokenStanding standing = reference_check_token(&world->reference, &check);
        CHECK(standing == TOKEN_MAY_BE_FORGOTTEN || held == (standing == TOKEN_IS_HELD));
    }
}

void check_all_rows(World *world) {
    char all[ARGUMENT_CHARS_MAX * 3];
    for (size_t i = 0; i < sizeof all; i++)
        all[i] = "\uFFFF"[i % 3];
    Enq__Lock lock = {.name = bytes_of_string("VBAK"), .argument = bytes_of(all, sizeof all)};
    check_overlapping(world, &lock, 0);
    CHECK(recomputed_checksum(table_records(world->table)) ==
          records_checksum(table_records(world->table)));
}

void check_backup(World *world) {
    Records *indexed = copy_by_snapshot(world->backup),
            *fresh = copy_durable(table_records(world->table));
    Table *tables[] = {index_fully(indexed, 5), index_fully(fresh, 6)};
    CHECK(tables[0] && tables[1]);
    uint64_t count = 0;
    RowView row, kept;
    for (RowId id = 1; id < records_row_id_end(table_records(world->table)); id++) {
        if (!records_row(table_records(world->table), id, &row))
            continue;
        if (row.owner_session)
            row.owner_count = row.owner.len = 0;
        if (row.update_session)
            row.update_count = row.update_owner.len = 0;
        // The sweep of a hand-over is yet to reach such a row.
        bool may_be_missing =
            table_owners_are_marked(world->table, bytes_of(NULL, 0), row.update_owner);
        if (row.owner_count + row.update_count == 0 ||
            (may_be_missing && !records_row(indexed, id, &kept)))
            continue;
        count++;
        CHECK(records_row(indexed, id, &kept) && kept.backup == row.backup);
        CHECK(bytes_equal(kept.owner, row.owner) && kept.owner_count == row.owner_count);
        CHECK(bytes_equal(kept.name, row.name) && bytes_equal(kept.argument, row.argument));
        CHECK(bytes_equal(kept.update_owner, row.update_owner) && kept.token == row.token);
        CHECK(kept.update_count == row.update_count && bytes_equal(kept.labels, row.labels));
    }
    CHECK(records_row_count(indexed) == count && records_row_count(fresh) == count);
    discard_table(tables[0]);
    discard_table(tables[1]);
}

void replicate(World *world) {
    for (size_t i = 0; i < world->deltas.len; i++)
        world->transcript = world->transcript * 31 + world->deltas.data[i];
    CHECK(apply_deltas(world->replica, buffer_bytes(&world->deltas)));
    if (world->standby && world->step % 3 == 0)
        CHECK(table_index_step(world->standby) != TABLE_INDEX_INCONSISTENT);
    CHECK(records_checksum(world->replica) == records_checksum(table_records(world->table)));
    CHECK(apply_deltas(world->backup, buffer_bytes(&world->mirrored)));
    bool filled = records_snapshot_step(table_records(world->table), &world->filling_cursor, 40,
                                        &world->deltas);
    CHECK(apply_deltas(world->filling, buffer_bytes(&world->deltas)));
    world->deltas.len = world->mirrored.len = 0;
    if (filled) {
        CHECK(recomputed_checksum(world->filling) == records_checksum(table_records(world->table)));
        if (world->standby) {
            records_free(world->filling);
        } else {
            records_free(world->replica);
            world->replica = world->filling;
        }
        world->filling = records_new();
        world->filling_cursor = 0;
        if (world->seed % 2)
            records_mirror_durable(world->replica, &world->mirrored);
    }
}
