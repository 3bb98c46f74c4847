#include "enqserver/store/store.h"

#include "common/base/memory.h"
#include "common/files/backup.h"
#include "common/files/journal.h"
#include "enqserver/store/marker.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

struct Store {
    Files files;
    Path path, backup_path;
    bool is_shared;
    StateDir *dir;
    Journal *journal;
    Backup *backup;
    Marker marker;
    FileProblem problem;
};

Store *store_new(Files files, const StoreSettings *settings) {
    Store *store = allocate_zeroed(sizeof *store);
    store->files = files;
    store->path = path_with(files, settings->path, "");
    store->is_shared = settings->is_shared;
    store->dir = state_dir_new(files, (Keepalive){0}, settings->marker_path, NULL);
    store->backup_path = path_with(files, settings->backup_path, "");
    store->journal = journal_new(files, settings->path, FILE_STATE);
    store->backup = backup_new(files, settings->backup_path);
    return store;
}

void store_free(Store *store) {
    if (!store)
        return;
    journal_free(store->journal);
    backup_free(store->backup);
    state_dir_free(store->dir);
    free(store);
}

static uint64_t random_number(const Store *store) {
    return store->files.platform->random(store->files.platform);
}

static StateFile read_file(const Store *store) {
    return state_file_read(store->files, store->path.text, FILE_STATE);
}

// Reads the store and its marker. Returns false, with no state and with `store->problem`, if the
// table is lost.
static bool load(Store *store, StateFile *file) {
    store->marker = marker_read(store->dir);
    *file = read_file(store);
    if (marker_finds_loss(&store->marker, file, store->path.text, &store->problem)) {
        state_free(file->state);
        file->state = NULL;
        return false;
    }
    if (file->exists || !files_exist(store->files, store->backup_path.text))
        return true;
    snprintf(store->problem.text, sizeof store->problem.text,
             "the store %s is missing, but a backup file shows that there was a table",
             store->path.text);
    return false;
}

static bool replace_marker(Store *store, Marker marker) {
    bool written = marker_write(store->dir, marker);
    if (written)
        store->marker = marker;
    return written;
}

// At a start or a stop, when the process holds nothing that the store does not.
static void write_marker(Store *store, const Stamp *stamp) {
    if (!replace_marker(store, marker_at(store->marker, stamp)))
        platform_fail(store->files.platform, "%s", state_dir_problem(store->dir));
}

// Makes `state` the store, and reads that back.
static StateFile rewrite(Store *store, State *state) {
    files_write_copy(store->files, store->path.text, state);
    state_free(state);
    StateFile file = read_file(store);
    if (!file.state)
        platform_fail(store->files.platform, "the new store %s cannot be read back",
                      store->path.text);
    return file;
}

static State *begin_epoch(Store *store, StateFile file) {
    if (file.torn_bytes > 0)
        platform_log(store->files.platform, LOG_TOPIC_ROLE, LOG_WARNING_LEVEL,
                     "dropping %" PRIu64 " bytes of an interrupted write at the end of %s",
                     file.torn_bytes, store->path.text);
    if (file.version < FILE_FORMAT_VERSION) // Its header must not deny the deltas that will follow.
        file = rewrite(store, file.state);
    file.state->record.epoch++;
    journal_resume(store->journal, &file);
    write_marker(store, journal_durable(store->journal));
    return file.state;
}

// Makes `founded` the store, and opens that in the next epoch.
static State *create(Store *store, State *founded) {
    return begin_epoch(store, rewrite(store, founded));
}

State *store_open(Store *store, uint64_t wall_us, const char **problem) {
    StateFile file;
    *problem = load(store, &file) ? NULL : store->problem.text;
    if (*problem)
        return NULL;
    if (file.state)
        return begin_epoch(store, file);
    if (store->is_shared) {
        snprintf(
            store->problem.text, sizeof store->problem.text,
            "the store %s is missing, and enq/serverhost names several hosts: mount its volume and restart the server, or, "
            "if no host has ever served, run `enqctl recover --accept-loss`",
            store->path.text);
        *problem = store->problem.text;
        return NULL;
    }
    State *founded = state_found(NULL, MAX_OF(wall_us, store->marker.token_ceiling), 0);
    founded->record.table_id = random_number(store);
    return create(store, founded);
}

static Record later_of(Record a, Record b) {
    return b.epoch > a.epoch || a.table_id == 0 ? b : a;
}

static State *found_successor(const Store *store, const Stamp *last_read, const State *remains,
                              uint64_t wall_us, uint64_t quarantine_ms) {
    Record lost = later_of(store->marker.record, last_read->record);
    uint64_t last_token = last_read->last_token;
    if (remains) {
        lost = later_of(lost, remains->record);
        last_token = MAX_OF(last_token, records_last_token(remains->records));
    }
    uint64_t ceiling = MAX_OF(store->marker.token_ceiling, last_token + TOKEN_HEADROOM);
    State *state = state_found(remains, MAX_OF(wall_us, ceiling),
                               MAX_OF(quarantine_ms, store->marker.longest_lease_ms));
    state->record.table_id = successor_table_id(lost.table_id, random_number(store));
    state->record.epoch = lost.epoch + 1;
    return state;
}

State *store_recover(Store *store, uint64_t wall_us, uint64_t quarantine_ms, const char **problem) {
    StateFile file;
    *problem = NULL;
    if (load(store, &file) && file.state) // It has come back, so nothing need be lost.
        return begin_epoch(store, file);
    State *remains = backup_read(store->backup, problem);
    if (*problem)
        return NULL;
    State *founded = found_successor(store, &file.stamp, remains, wall_us, quarantine_ms);
    state_free(remains);
    // The marker goes first, so that a crash below cannot leave what looks like a first start.
    Stamp stamp = stamp_of(founded);
    write_marker(store, &stamp);
    if (file.exists)
        platform_log(store->files.platform, LOG_TOPIC_ROLE, LOG_WARNING_LEVEL,
                     "the old store is kept as %s",
                     files_set_aside(store->files, store->path.text).text);
    return create(store, founded);
}

void store_follow(Store *store, State *state) {
    backup_follow(store->backup, state);
}

void store_append(Store *store, Bytes deltas) {
    journal_append(store->journal, deltas);
}

bool store_pass(Store *store) {
    const Stamp *durable = journal_durable(store->journal);
    if (durable->whole && durable->last_token + TOKEN_HEADROOM / 2 > store->marker.token_ceiling)
        replace_marker(store, marker_at(store->marker, durable));
    bool more = journal_pass(store->journal);
    return backup_pass(store->backup) || more;
}

void store_check(Store *store) {
    state_dir_check(store->dir);
    journal_check(store->journal);
    backup_check(store->backup);
}

bool store_cover_lease(Store *store, uint32_t lease_ms) {
    if (lease_ms != store->marker.longest_lease_ms) {
        Marker marker = store->marker;
        marker.longest_lease_ms = lease_ms;
        replace_marker(store, marker);
    }
    return lease_ms <= store->marker.longest_lease_ms;
}

void store_seal(Store *store) {
    if (store_failure(store))
        platform_fail(store->files.platform, "cannot save the table: %s", store_failure(store));
    const Stamp *durable = journal_durable(store->journal);
    if (durable->whole && durable->last_token + TOKEN_HEADROOM > store->marker.token_ceiling)
        write_marker(store, durable);
}

uint64_t store_durable_batch(const Store *store) {
    return journal_durable(store->journal)->batch;
}

uint64_t store_backed_up_batch(const Store *store) {
    return MIN_OF(store_durable_batch(store), backup_durable_batch(store->backup));
}

bool store_is_idle(const Store *store) {
    return journal_is_idle(store->journal) && backup_is_idle(store->backup) &&
           state_dir_is_idle(store->dir);
}

uint32_t store_longest_lease_ms(const Store *store) {
    return store->marker.longest_lease_ms;
}

const char *store_failure(const Store *store) {
    return journal_failure(store->journal);
}

const char *store_backup_problem(const Store *store) {
    return backup_problem(store->backup);
}

const char *store_problem(const Store *store) {
    const char *problem = journal_problem(store->journal);
    problem = problem ? problem : state_dir_problem(store->dir);
    return problem ? problem : backup_problem(store->backup);
}

bool store_begin_audit(Store *store) {
    return journal_begin_audit(store->journal);
}

bool store_take_audit(Store *store, StateRecount *result) {
    return journal_take_audit(store->journal, result);
}
