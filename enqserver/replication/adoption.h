// Changing the replica: hold the batches, prepare a spare that is in sync, change the record, and
// go on in a new epoch. Accepting a loss takes the same steps, with a table that the replicator
// makes. Parking the table is the adoption of nobody.
//
// An arbiter that fails must not stop a primary whose replica answers. So it is tried before the
// batches are held. If it fails after that, the record may name either replicator, and the old
// epoch goes on with the acknowledgements of both.
#pragma once

#include "enqserver/replication/feeds.h"
#include "enqserver/service/role.h"

typedef enum {
    ADOPTION_NONE,
    ADOPTION_CHOOSING,  // An operator asked, and no spare is in sync yet.
    ADOPTION_PREPARING, // From here on no batch leaves, so the spare stays in sync.
    ADOPTION_RETIRING,  // Without an arbiter: the old replica is asked to stand down.
    ADOPTION_SWAPPING,
    ADOPTION_IN_DOUBT, // The swap is repeated, and the batches leave again.
} AdoptionStage;

typedef struct {
    Context *context;
    const Node *node;
    Authority *authority;
    const Peers *peers;
    Feeds *feeds;
    Roles *roles;
    Commit *commit;
    Outbox *outbox;
    Verification *verification;

    AdoptionStage stage;
    bool recovers;
    bool old_is_dead;
    uint64_t spare; // Its identity.
    Record from;
    Record wanted;
    uint64_t deadline_us;
    Order order;

    // These outlast an adoption.
    uint64_t rests_until_us; // After a failed one, the copies are not parted before then.
    uint64_t settles_at_us;  // By then, the standbys have found the new replica.
    Order finished;          // Answered once the server serves again.
} Adoption;

static inline bool adoption_has_begun(const Adoption *adoption) {
    return adoption->stage >= ADOPTION_PREPARING;
}

static inline bool adoption_holds_batches(const Adoption *adoption) {
    return adoption_has_begun(adoption) && adoption->stage != ADOPTION_IN_DOUBT;
}

// Whether replies wait for an arbiter that has failed.
bool adoption_stops_service(const Adoption *adoption);

// The operator's commands. Each returns why it refuses, or NULL.
const char *adoption_order(Adoption *adoption, Order order, const Enq__Adopt *request);
const char *adoption_recover(Adoption *adoption, Order order, const Enq__Recover *request);
const char *adoption_park(Adoption *adoption, Order order);
const char *adoption_disown(Adoption *adoption, uint64_t epoch);

void adoption_on_refusal(Adoption *adoption, Peer *peer, const char *reason);
void adoption_on_waiting(Adoption *adoption, const Peer *peer);
void adoption_on_link_lost(Adoption *adoption, const Peer *peer);
void adoption_decide(Adoption *adoption);
