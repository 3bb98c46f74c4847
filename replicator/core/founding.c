#include "replicator/core/founding.h"

#include "replicator/core/hosts.h"

typedef struct {
    Backup *backup;
    const State *remains;
    uint64_t token_floor, quarantine_ms;
    State *table;
    const char *problem;
} Founding;

static void found(void *context) {
    Founding *founding = context;
    State *read = founding->remains ? NULL : backup_read(founding->backup, &founding->problem);
    if (!founding->problem)
        founding->table = state_found(read ? read : founding->remains, founding->token_floor,
                                      founding->quarantine_ms);
    state_free(read);
}

// It takes as long as the table is large. Nothing is served meanwhile, but the links must last.
State *founding_new_table(Replicator *replicator, const State *remains, uint64_t quarantine_ms,
                          const char **problem) {
    Founding founding = {replicator->backup, remains, hosts_token_floor(replicator),
                         .quarantine_ms = quarantine_ms};
    files_wait_for(replicator->files, hosts_keepalive(replicator), found, &founding);
    *problem = founding.problem;
    return founding.table;
}
