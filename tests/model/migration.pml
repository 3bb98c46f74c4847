/*
 * Moving a table between deployments, on top of failover.pml. docs/migration.md has the rules.
 *
 * The primary may park its table at any moment. The operator may change enq/arbiter on any host
 * at any moment, whether or not the table is parked, and may leave the hosts at odds. To keep the
 * search short, standbys are cold and no write fails.
 *
 * A store is not run. It is asserted that a table which a store would take is complete. So no
 * other server has acknowledged a change since, or does so later.
 */

mtype:Rule = {
    parking_fences, store_takes_parked, arbiter_takes_parked, keep_to_one_deployment,
    return_in_the_same_deployment
};
#define KEEPS(name) (removed != name)

byte settings_left = 2;

#define SAME_DEPLOYMENT (S.has_arbiter == R.for_arbiter || !KEEPS(keep_to_one_deployment))
#define MAY_SKIP_RETIRING (S.adopting.replica == NOBODY && !KEEPS(parking_fences))
/* A spare that the record still names needs nobody's retirement. The view that offers it also shows
 * the server that the table is parked. */
#define MAY_RETURN (S.record.replica != r || \
    ((S.has_arbiter == R.for_arbiter || !KEEPS(return_in_the_same_deployment)) && \
     !(R.successor_is_nobody && R.successor > S.record.epoch)))

/* Parking is the adoption of nobody. It leaves one copy, as a crash of the replica does. */
#define MAY_PARK (S.primary && HOLDS_TABLE && S.record.replica != NOBODY && \
    S.adopting.epoch == 0 && epochs_left > 0)
#define IS_PARKED (S.table.epoch > 0 && S.table.replica == NOBODY && SAME(S.table, S.record))
#define MAY_OPEN_STORE (!S.primary && S.adopting.epoch == 0 && S.unfinished <= S.record.epoch && \
    (KEEPS(store_takes_parked) -> IS_PARKED : S.table.epoch > 0 && HOLDS_TABLE))
#define MAY_FILL_ARBITER (S.has_arbiter && arbiter.epoch < S.record.epoch && \
    (arbiter.epoch == 0 || arbiter.replica == NOBODY) && \
    ((IS_PARKED && S.unfinished <= S.record.epoch) || !KEEPS(arbiter_takes_parked)))
#define NOTE_UNFINISHED when(S.has_arbiter && IS_PARKED, S.unfinished = S.adopting.epoch)

#define MIGRATION_STEPS \
    :: step("the server parks its table", r == 0 && MAY_PARK, \
            epochs_left--; label(S.adopting, S.record.epoch + 1, NOBODY); \
            replicator_crashed = true) \
    :: step("the server stops, and starts with the other value of enq/arbiter", \
            r == 0 && settings_left > 0, \
            settings_left--; restart_server(true); S.has_arbiter = !S.has_arbiter) \
    :: step("the server gives the arbiter its record", r == 0 && MAY_FILL_ARBITER, \
            label(arbiter, S.record.epoch, S.record.replica)) \
    :: step("a store could take this table", r == 0 && MAY_OPEN_STORE, assert(S.table.complete))

#define MIGRATING
#include "failover.pml"
