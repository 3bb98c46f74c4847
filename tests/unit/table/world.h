// One run of the property test, and the checks that it makes between requests.
#pragma once

#include "enqserver/queue/waiters.h"
#include "tests/unit/table/reference_queue.h"
#include "tests/unit/table/workload.h"

#include <criterion/criterion.h>

enum {
    STEPS = 600
};

typedef struct {
    uint64_t seed, step;
    Workload workload;
    Reference reference;
    ReferenceQueue queue;
    Waiter *handles[STEPS + 1];      // By id, which is the step of arrival.
    Enq__Result expected[STEPS + 1]; // For a waiter that has left the reference's queue.
    ReferenceWaiter deadlocked[STEPS + 1];
    size_t callbacks_owed;

    Table *table;
    Waiters *waiters;
    size_t bytes_max;
    uint32_t slice_ns;
    bool leaves_work; // Sweeps and searches get a slice after each request, and no more.
    Buffer deltas;
    uint64_t notices, transcript;

    Table *standby; // Indexes the replica as it follows. Only in some seeds.
    Records *replica, *filling, *backup;
    uint64_t filling_cursor;
    Buffer mirrored;
} World;

#define CHECK(condition)                                                                           \
    do {                                                                                           \
        if (!(condition))                                                                          \
            cr_assert_fail("seed %lu, step %lu: %s", world->seed, world->step, #condition);        \
    } while (0)

// False if the table is empty.
bool random_row(World *world, RowView *row);
// Compares the overlapping rows and their order. Returns the reference's index of `wanted_id`.
size_t check_overlapping(World *world, const Enq__Lock *lock, RowId wanted_id);
void check_tokens(World *world);
void check_all_rows(World *world);
void check_backup(World *world);
// Passes the deltas on, takes a step of a snapshot, and compares the copies.
void replicate(World *world);
