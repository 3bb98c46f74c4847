// The record: what this server knows of it, and changing it, in the state directory or through an
// arbiter. The arbiter is never on the path of a request.
#pragma once

#include "common/files/state_dir.h"
#include "enqserver/replication/arbiter.h"
#include "enqserver/service/node.h"

typedef enum {
    CHANGE_NONE,
    CHANGE_PENDING,
    CHANGE_DONE,
    CHANGE_LOST, // The record moved elsewhere first, or could not be written.
} ChangeStatus;

typedef enum {
    CHANGE_FOUND,   // As CHANGE_ADVANCE, or there is no record yet.
    CHANGE_ADVANCE, // The record names the same replica, and a lower epoch.
    CHANGE_ADOPT,   // The record is in the epoch of this server's table.
    CHANGE_RECOVER, // The record is still the one whose table the operator gave up.
} ChangeKind;

typedef struct {
    ChangeKind kind;
    Record wanted;
    Record given_up; // For CHANGE_RECOVER.
} RecordChange;

typedef enum {
    TRIAL_NONE,
    TRIAL_WANTED,
    TRIAL_RUNNING,
    TRIAL_PASSED, // For one pass.
} WriteTrial;

typedef struct {
    Context *context;
    const Node *node;
    StateDir *dir;

    Record record;           // The newest known. Kept in the state directory.
    bool may_have_forgotten; // See enq.ServerMemory.
    uint64_t token_ceiling;
    uint32_t longest_lease_ms;
    Record unfinished;        // An adoption that a clean stop cut short. Kept there too.
    uint64_t replica_seen_us; // When the recorded replica was last connected; 0 if never.

    // The one change that may be under way.
    ChangeStatus status;
    RecordChange change;
    char replica_host[HOST_BYTES_MAX + 1];

    Arbiter *arbiter; // Or NULL.
    Record seen;      // The arbiter's last answer.
    bool call_outstanding;
    bool swap_unresolved;
    WriteTrial trial;
    uint64_t call_at_us;
    char problem[REASON_BYTES]; // Empty if the arbiter can be relied on.
    bool has_answered;          // Even if only with a problem.
    bool reachable;
} Authority;

// Call once the saved table is loaded.
void authority_load(Authority *authority);
// False if the record could not be put on disk. With an arbiter, that can wait.
bool authority_learn(Authority *authority, Record record);
// The same, together with the bounds that a new table would need after a loss.
bool authority_learn_all(Authority *authority, Record record, uint64_t token_ceiling,
                         uint32_t longest_lease_ms);
// The record is in force now, so this host has served in no later epoch.
void authority_trust_record(Authority *authority);
void authority_note_unfinished(Authority *authority, Record wanted);
// Why the state directory keeps this server from taking over or changing the record, or NULL.
const char *authority_disk_obstacle(const Authority *authority);
bool authority_is_sound(const Authority *authority);
// As far as this server knows, nobody has served since its table was last written.
bool authority_table_is_current(const Authority *authority);
// As record_is_parked, for the table that this server holds.
bool authority_table_is_parked(const Authority *authority);

// Whether the arbiter has shown just now that it takes writes. If not, it is asked to.
bool authority_proves_writable(Authority *authority);
// The arbiter has failed to say whether it has made the change that is under way.
bool authority_is_in_doubt(const Authority *authority);

bool authority_allows(const Authority *authority, RecordChange change);
void authority_begin_change(Authority *authority, RecordChange change, const char *replica_host);
// A change cannot be called off: a swap whose answer was lost may still take effect.
ChangeStatus authority_take_outcome(Authority *authority);
const char *authority_why_lost(const Authority *authority);

// Calls the arbiter if that is due. Returns when it next wants to.
uint64_t authority_decide(Authority *authority);
void authority_arbiter_answered(Authority *authority, Record current, const char *problem);
