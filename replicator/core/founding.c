#include "replicator/core/founding.h"

#include "replicator/core/hosts.h"

typedef struct {
    Backup *backup;
    const State *remains;
    uint64_t token_floor, quarantine_ms;
    uint64_t complete_for; // A table id if the file must have all its durable locks, or else 0.
    State *table;
    const char *problem;
} Founding;

static void found(void *context) {
    Founding *founding = context;
    State *read = NULL;
    if (founding->complete_for)
        read = backup_read_complete(founding->backup, founding->complete_for, &founding->problem);
    else if (!founding->remains)
        read = backup_read(founding->backup, &founding->problem);
    if (!founding->problem)
        founding->table = state_found(read ? read : founding->remains, founding->token_floor,
                                      founding->quarantine_ms);
    state_free(read);
}

// It takes as long as the table is large. Nothing is served meanwhile, but the links must last.
static State *run(Replicator *replicator, Founding founding, const char **problem) {
    founding.backup = replicator->backup;
    founding.token_floor = hosts_token_floor(replicator);
    files_wait_for(replicator->files, hosts_keepalive(replicator), found, &founding);
    *problem = founding.problem;
    return founding.table;
}

State *founding_new_table(Replicator *replicator, const State *remains, uint64_t quarantine_ms,
                          const char **problem) {
    return run(replicator, (Founding){.remains = remains, .quarantine_ms = quarantine_ms}, problem);
}

State *founding_from_own_file(Replicator *replicator, uint64_t table_id, uint64_t quarantine_ms,
                              const char **problem) {
    return run(replicator, (Founding){.quarantine_ms = quarantine_ms, .complete_for = table_id},
               problem);
}
