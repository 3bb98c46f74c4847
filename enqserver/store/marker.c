#include "enqserver/store/marker.h"

#include "proto/replication.pb-c.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>

Marker marker_read(StateDir *dir) {
    Arena arena = {0};
    Marker marker = {0};
    Enq__ServerMemory *memory = state_dir_read(dir, &enq__server_memory__descriptor, &arena);
    if (memory)
        marker = (Marker){record_from(memory->record), memory->token_ceiling,
                          memory->longest_lease_ms, memory->store};
    arena_free(&arena);
    return marker;
}

Marker marker_at(Marker marker, const Stamp *stamp) {
    return (Marker){stamp->record, stamp->last_token + TOKEN_HEADROOM, marker.longest_lease_ms,
                    true};
}

bool marker_write(StateDir *dir, Marker marker) {
    Enq__Record record = record_message(marker.record);
    Enq__ServerMemory memory = ENQ__SERVER_MEMORY__INIT;
    memory.record = &record;
    memory.token_ceiling = marker.token_ceiling;
    memory.longest_lease_ms = marker.longest_lease_ms;
    memory.store = true;
    return state_dir_write(dir, &memory.base);
}

__attribute__((format(printf, 2, 3))) static bool loss(FileProblem *problem, const char *format,
                                                       ...) {
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(problem->text, sizeof problem->text, format, arguments);
    va_end(arguments);
    return true;
}

bool marker_finds_loss(const Marker *marker, const StateFile *file, const char *store_path,
                       FileProblem *problem) {
    Record known = marker->record, found = file->stamp.record;
    if (file->exists && !file->state)
        return loss(problem, "the store %s", file->problem.text);
    if (known.epoch == 0)
        return false;
    if (found.epoch > known.epoch && cluster_id_of(found.table_id) == cluster_id_of(known.table_id))
        return false;
    if (!marker->store)
        return loss(
            problem,
            "this state directory was last used with enq/replication = tcp, for table "
            "%016" PRIx64
            ", and the store %s does not hold that table's locks: see `enqctl migrate --help`",
            known.table_id, store_path);
    if (!file->exists)
        return loss(problem, "the store %s is missing; it held table %016" PRIx64, store_path,
                    known.table_id);
    if (found.table_id != known.table_id)
        return loss(problem, "the store %s holds table %016" PRIx64 ", not table %016" PRIx64,
                    store_path, found.table_id, known.table_id);
    if (found.epoch < known.epoch)
        return loss(problem, "the store %s has gone back from epoch %" PRIu64 " to %" PRIu64,
                    store_path, known.epoch, found.epoch);
    if (file->stamp.last_token + TOKEN_HEADROOM < marker->token_ceiling)
        return loss(problem, "the store %s has gone back from token %" PRIu64 " to %" PRIu64,
                    store_path, marker->token_ceiling - TOKEN_HEADROOM, file->stamp.last_token);
    return false;
}
