// The store: a file as the second copy, with its marker and its backup file.
#pragma once

#include "common/files/files.h"

typedef struct Store Store;

typedef struct {
    const char *path;
    const char *marker_path; // An enq.ServerMemory, outside the store.
    const char *backup_path;
    bool is_shared; // Several hosts use it, so one that finds nothing cannot tell a first start.
} StoreSettings;

// The driver has made sure that no other process writes these files.
Store *store_new(Files files, const StoreSettings *settings);
// Only once store_is_idle, or when the disk will finish no more jobs. Does not free the state.
void store_free(Store *store);

// Loads the store, or creates it on a first start, and syncs a new epoch. The caller owns the
// state, which is not indexed. NULL means that the table is lost: *problem says how, and no file
// was changed.
State *store_open(Store *store, uint64_t wall_us, const char **problem);
// After a loss: starts a new table from the backup file, and sets a damaged store aside. Its
// quarantine is `quarantine_ms`, or the longest lease that the marker knows of.
// NULL with *problem if the backup file is damaged. A store that has come back is opened instead.
State *store_recover(Store *store, uint64_t wall_us, uint64_t quarantine_ms, const char **problem);

// Call once the state is indexed, before the first append.
void store_follow(Store *store, State *state);
// The deltas, perhaps none, that brought the state to batch `state->batch`.
void store_append(Store *store, Bytes deltas);
// Call after each pass, with no deltas outstanding. Starts the write of what was appended, and
// does a step of compaction. Returns true if it has more to do without waiting for the disk.
bool store_pass(Store *store);
// Call every FILE_CHECK_INTERVAL_MS. Checks the files off the loop, and writes again what has
// failed.
void store_check(Store *store);
// Puts the longest lease that may run in the marker. False while that has a shorter one.
bool store_cover_lease(Store *store, uint32_t lease_ms);
// At the end of a clean stop: fails the process if the store has failed. Notes the last token in
// the marker, so that an older copy of the store is refused even if it is from the same epoch.
void store_seal(Store *store);

uint64_t store_durable_batch(const Store *store);
uint64_t store_backed_up_batch(const Store *store);
// Nothing is left to write and no job is running.
bool store_is_idle(const Store *store);

uint32_t store_longest_lease_ms(const Store *store);

// Each is NULL if there is none. The first says why no change can be acknowledged.
const char *store_failure(const Store *store);
const char *store_backup_problem(const Store *store);
// Either of those, or any other with the store's files.
const char *store_problem(const Store *store);

// As journal_begin_audit and journal_take_audit.
bool store_begin_audit(Store *store);
bool store_take_audit(Store *store, StateRecount *result);
