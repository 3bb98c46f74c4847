/*
 * Granting, warm copies, saving and adopting, with and without an arbiter. docs/replication.md has
 * the rules.
 *
 * Two servers and two replicators take any step that their rules allow, in any order. There are no
 * clocks: a replica may grant at any moment, so the result holds whatever the timeouts are. A
 * process that is down, paused or cut off is one that takes no step. So is one whose disk refuses a
 * write, since the step that needed the write is not taken.
 *
 * A table's content is one bit: whether it is `complete`, with every change that was ever
 * acknowledged. No rule reads that bit, except that a checksum tells two tables apart if they
 * differ in it. Three things are asserted:
 *
 *   1. A change is acknowledged only on top of a complete table. So nothing acknowledged is lost,
 *      and no two servers grant behind each other's back.
 *   2. A complete table exists, unless a server and a replicator have both crashed since the last
 *      acknowledgement.
 *   3. A stopping replicator that finds itself relieved is not the replica that the servers wait for.
 *
 * An adoption may start at any moment, so the result holds whoever asks for it and why.
 */

#define NOBODY 2
#define SKIPPED_FOR_THE_DEAD 16
#define MAX(a, b) (a > b -> a : b)

#ifdef MIGRATING /* migration.pml adds steps and rules of its own. */
#define RULE(name) true
#else
/* Each rule can be taken out, to show that the model would notice. */
mtype:Rule = {
    fence, sync_the_grant, mark_active, keep_until_active, refill_from_current,
    server_saves, replica_saves, replica_deletes_saved,
    level_the_spare, inherit_the_table, hold_while_adopting, retire_the_old,
    confirm_after_restart, advance_the_record, hold_while_in_doubt,
    check_the_warm_copy, never_refill_from_warm,
    stay_while_prepared, tell_the_successor, spare_acknowledges_in_doubt
};
#define RULE(name) (removed != name)
#define SAME_DEPLOYMENT true
#define MAY_SKIP_RETIRING false
#define MAY_RETURN true
#define NOTE_UNFINISHED skip
#endif

typedef Record { byte epoch; byte replica }
typedef Table { byte epoch; byte replica; bool complete } /* Epoch 0: there is none. */

typedef Server {
    Record record; Table saved; /* On its disk. */
    byte unfinished;            /* There too: an adoption for a parked table, once sent off. */
    bool has_arbiter;           /* Its setting. */
    Table table;
    bool primary;
    bool warm_is_complete;      /* Its warm copy. One that is missing or partial is not complete. */
    Table grant;                /* On its way here, with the checksum of the replica's copy... */
    bool grant_keeps_table;     /* ...or without. */
    Record adopting;
    bool committed              /* The change may have been made, and cannot be called off. */
}

typedef Replicator {
    bool is_replica; byte granted; byte last_active; byte grantee; /* On its disk. */
    byte prepared; byte inherited; byte successor; bool successor_is_nobody; Table saved;
    bool for_arbiter;      /* The setting of the server that adopted it. */
    byte may_have_retired; /* A failed write of this successor, which a restart may find. */
    Table copy;
    bool confirmed
}

Server server[2];
Replicator replicator[2];
Record arbiter;

/* These two and the first setting come from the environment, so that one build serves all runs. */
byte removed;
byte epochs_left;
bool server_crashed, replicator_crashed;

#define S server[s]
#define R replicator[r]
#define SAME(a, b) (a.epoch == b.epoch && a.replica == b.replica)
#define HOLDS_TABLE (S.table.epoch == S.record.epoch)
#define IS_CURRENT(t) (t.epoch > 0 && \
    ((t.replica == r && t.epoch >= R.last_active) || t.epoch == R.inherited))

#define label(to, e, who) to.epoch = e; to.replica = who
#define copy_table(to, from) label(to, from.epoch, from.replica); to.complete = from.complete
#define drop(t) label(t, 0, 0); t.complete = false
#define end_adoption() label(S.adopting, 0, 0); S.committed = false
#define when(condition, action) if :: condition -> action :: else fi

/* ---- Granting ---- */

#define DISK_IS_KNOWN (R.may_have_retired == 0)
#define MAY_GRANT (DISK_IS_KNOWN && R.is_replica && R.confirmed && epochs_left > 0 && \
    SAME_DEPLOYMENT && !S.primary && S.adopting.epoch == 0 && S.record.replica == r && \
    (IS_CURRENT(R.copy) || IS_CURRENT(S.table) || \
     (!RULE(refill_from_current) && S.table.epoch > 0)))
inline grant_epoch() {
    epochs_left--;
    R.granted = MAX(R.granted, S.record.epoch) + 1;
    R.grantee = s;
    S.grant_keeps_table = !IS_CURRENT(R.copy);
    when(!S.grant_keeps_table, R.copy.epoch = R.granted);
    label(S.grant, R.granted, r);
    S.grant.complete = !S.grant_keeps_table && R.copy.complete
}

#define ADVANCES (S.record.replica == S.grant.replica && S.record.epoch < S.grant.epoch)
#define MAY_CLAIM (S.grant.epoch > 0 && !S.primary && S.adopting.epoch == 0 && ADVANCES && \
    (!S.has_arbiter || SAME(arbiter, S.record) || !RULE(advance_the_record)))
inline claim() {
    label(S.record, S.grant.epoch, S.grant.replica);
    when(S.has_arbiter && RULE(advance_the_record), label(arbiter, S.grant.epoch, S.grant.replica))
}

/* The stream may lag by any amount, stop, or come from a replicator that has been replaced. */
#define MAY_FOLLOW (!S.primary && R.is_replica && IS_CURRENT(R.copy))
#define MAY_CATCH_UP (S.grant.epoch > 0 && !S.grant_keeps_table)
#define MAY_KEEP_WARM_COPY (!RULE(never_refill_from_warm) && !S.primary && S.table.epoch == 0)

#define MATCHES_GRANT (S.warm_is_complete == S.grant.complete || !RULE(check_the_warm_copy))
#define MAY_TAKE_OVER (SAME(S.record, S.grant) && \
    (S.grant_keeps_table -> S.table.epoch > 0 : MATCHES_GRANT))
inline keep_granted_table() {
    when(!S.grant_keeps_table, S.table.complete = S.warm_is_complete);
    S.warm_is_complete = false;
    label(S.table, S.grant.epoch, S.grant.replica);
    drop(S.grant); S.grant_keeps_table = false
}
inline take_over() {
    drop(S.saved);
    keep_granted_table();
    S.primary = true
}

/* While the arbiter may or may not have made a swap, the prepared spare acknowledges too. */
#define SPARE replicator[1 - r]
#define SPARE_FOLLOWS (S.has_arbiter && S.adopting.epoch > 0 && S.adopting.replica == 1 - r && \
    (!RULE(spare_acknowledges_in_doubt) || (!SPARE.is_replica && \
     SPARE.last_active <= S.table.epoch && SPARE.may_have_retired == 0)))
#define MAY_ACKNOWLEDGE (S.primary && SAME(S.table, S.record) && S.table.replica == r && \
    (S.adopting.epoch == 0 || SPARE_FOLLOWS || !RULE(hold_while_adopting)) && \
    (DISK_IS_KNOWN || !RULE(hold_while_in_doubt)) && \
    R.is_replica && (R.granted == S.table.epoch || !RULE(fence)))
inline acknowledge_a_change() {
    assert(S.table.complete);
    when(RULE(replica_deletes_saved), drop(R.saved));
    when(RULE(mark_active), R.last_active = R.granted);
    R.inherited = 0;
    for (i : 0 .. 1) {
        server[i].table.complete = false; server[i].saved.complete = false;
        server[i].grant.complete = false; server[i].warm_is_complete = false;
        replicator[i].copy.complete = false; replicator[i].saved.complete = false
    }
    i = 0;
    S.table.complete = true;
    copy_table(R.copy, S.table);
    when(SPARE_FOLLOWS && RULE(spare_acknowledges_in_doubt),
         drop(SPARE.saved); copy_table(SPARE.copy, S.table));
    server_crashed = false; replicator_crashed = false
}

#define MAY_DROP_TABLE (!S.primary && S.adopting.epoch == 0 && S.table.epoch > 0 && \
    S.record.replica == r && R.is_replica && S.table.epoch != R.inherited && \
    (RULE(keep_until_active) -> R.last_active : R.granted) > S.table.epoch)

/* ---- Stopping and starting ---- */

inline restart_server(cleanly) {
    when(cleanly && RULE(server_saves) && S.table.epoch > 0, copy_table(S.saved, S.table));
    copy_table(S.table, S.saved);
    S.primary = false; S.warm_is_complete = false;
    drop(S.grant); S.grant_keeps_table = false;
    end_adoption();
    server_crashed = server_crashed || !cleanly
}

inline restart_replicator(cleanly) {
    when(!cleanly && !DISK_IS_KNOWN, R.is_replica = false; R.successor = R.may_have_retired);
    R.may_have_retired = 0;
    when(cleanly && RULE(replica_saves) && R.copy.epoch > 0 && (R.is_replica || R.prepared > 0),
         copy_table(R.saved, R.copy));
    copy_table(R.copy, R.saved);
    when(!cleanly && !RULE(sync_the_grant) && R.is_replica, R.granted = R.last_active);
    R.confirmed = R.for_arbiter;
    replicator_crashed = replicator_crashed || !cleanly
}

#define NAMES_IT(host) (server[host].record.replica == r)
#define MAY_CONFIRM (!R.confirmed && R.is_replica && (!RULE(confirm_after_restart) || \
    (NAMES_IT(R.grantee) && R.granted == R.last_active) || (NAMES_IT(0) && NAMES_IT(1))))

/* ---- Changing the replica ---- */

#define MAY_PREPARE (HOLDS_TABLE && S.adopting.epoch == 0 && epochs_left > 0 && \
    !R.is_replica && R.last_active <= S.table.epoch && MAY_RETURN)
inline prepare_spare() {
    epochs_left--;
    R.granted = MAX(R.granted, S.record.epoch) + 1 +
                (S.record.replica == NOBODY -> SKIPPED_FOR_THE_DEAD : 0);
    R.prepared = R.granted;
    R.for_arbiter = S.has_arbiter;
    R.last_active = S.table.epoch;
    when(RULE(inherit_the_table), R.inherited = S.table.epoch);
    R.grantee = s;
    drop(R.saved);
    label(R.copy, R.prepared, r);
    when(RULE(level_the_spare), R.copy.complete = S.table.complete);
    label(S.adopting, R.prepared, r);
    drop(S.grant); S.grant_keeps_table = false
}

#define IS_ADOPTING (S.adopting.epoch > 0 && HOLDS_TABLE)
#define MAY_RETIRE_OLD (IS_ADOPTING && !S.has_arbiter && S.record.replica == r && \
    SAME_DEPLOYMENT && DISK_IS_KNOWN && R.is_replica && R.granted == S.table.epoch)
#define MAY_SWAP (IS_ADOPTING && (S.has_arbiter -> SAME(arbiter, S.record) : \
    S.record.replica == NOBODY || S.record.replica == S.adopting.replica || !RULE(retire_the_old) || \
    MAY_SKIP_RETIRING))
inline retire_old() {
    R.is_replica = false; R.successor = S.adopting.epoch;
    R.successor_is_nobody = S.adopting.replica == NOBODY;
    S.committed = true
}
inline swap() {
    S.committed = true;
    NOTE_UNFINISHED;
    if
    :: S.has_arbiter -> label(arbiter, S.adopting.epoch, S.adopting.replica)
    :: else -> label(S.record, S.adopting.epoch, S.adopting.replica)
    fi
}

#define MAY_GIVE_UP (S.adopting.epoch > 0 && \
    (!S.committed || (!HOLDS_TABLE && !SAME(S.record, S.adopting))))

inline resume() {
    label(S.table, S.adopting.epoch, S.adopting.replica);
    drop(S.saved);
    S.primary = true;
    end_adoption()
}

/* `replica adopt --old-is-dead`, whether or not it is dead. It refuses if the other host knows a
 * higher epoch, and records the change there too. */
#define OTHER server[1 - s]
#define MAY_DISOWN (!S.has_arbiter && !OTHER.has_arbiter && HOLDS_TABLE && S.record.replica == r && \
    S.adopting.epoch == 0 && OTHER.adopting.epoch == 0)
inline disown() {
    S.record.replica = NOBODY;
    replicator_crashed = true /* As good as. */
}
inline disown_on_both() {
    when(OTHER.record.epoch < S.record.epoch, drop(OTHER.table); drop(OTHER.saved));
    label(OTHER.record, S.record.epoch, NOBODY);
    disown()
}

/* Or the operator vouches, truthfully, that the other host and the old replica are down, and that
 * nothing was served in a higher epoch. Both may come back later with their disks. */
#define MAY_VOUCH (!OTHER.primary && OTHER.grant.epoch == 0 && !R.confirmed && \
    R.last_active <= S.table.epoch && replicator[1 - r].last_active <= S.table.epoch)

/* ---- Leaving ---- */

#define KNOWS_SUCCESSOR(host) (server[host].record.epoch >= R.successor)
#define IS_PASSED_OVER (S.record.epoch >= R.prepared && S.record.replica != r && \
    S.record.replica != NOBODY)
#define IS_RELIEVED (!R.is_replica && \
    (R.prepared == 0 || IS_PASSED_OVER || !RULE(stay_while_prepared)) && \
    ((KNOWS_SUCCESSOR(0) && KNOWS_SUCCESSOR(1)) || !RULE(tell_the_successor)))
#define IS_AWAITED (S.record.replica == r && S.record.epoch >= OTHER.record.epoch && \
    OTHER.record.replica != NOBODY)

/* ---- What each learns from the views of the others ---- */

#define IS_REPLACED (DISK_IS_KNOWN && R.is_replica && S.record.replica != r && \
    S.record.epoch + (S.record.replica == NOBODY) > R.last_active)
inline become_replica() {
    R.is_replica = true; R.confirmed = true;
    R.last_active = R.prepared; R.prepared = 0; R.successor = 0
}

#define HAS_COMPLETE(i) (server[i].table.complete || server[i].saved.complete || \
    replicator[i].copy.complete || replicator[i].saved.complete)

#define step(story, guard, action) \
    d_step { guard -> printf("server %d, replicator %d: ", s, r); printf(story); printf("\n"); \
             action }

/* The steps of server s, of replicator r, and of the two together. */
proctype pair(byte s; byte r) {
    byte i;
    do
    :: step("the replica grants an epoch", MAY_GRANT, grant_epoch())
    :: step("the server advances the record", MAY_CLAIM, claim())
    :: step("the server takes over", MAY_TAKE_OVER, take_over())
#ifndef MIGRATING
    :: step("the server keeps the granted table, but cannot delete its saved one",
            MAY_TAKE_OVER && S.saved.epoch > 0, keep_granted_table())
#endif
    :: step("a change is acknowledged", MAY_ACKNOWLEDGE, acknowledge_a_change())
    :: step("the server stands by", S.primary, S.primary = false)
    :: step("the server drops its table", MAY_DROP_TABLE, drop(S.table); drop(S.saved))

#ifndef MIGRATING
    :: step("the standby follows the replica", MAY_FOLLOW, S.warm_is_complete = R.copy.complete)
#endif
    :: step("the standby reads all that its grant comes with", MAY_CATCH_UP,
            S.warm_is_complete = S.grant.complete)
    :: step("the standby takes its warm copy for a table of its own", MAY_KEEP_WARM_COPY,
            label(S.table, S.record.epoch, S.record.replica);
            S.table.complete = S.warm_is_complete)

    :: step("the server stops and starts", r == 0, restart_server(true))
    :: step("the server crashes", r == 1, restart_server(false))
    :: step("the replicator stops and starts", s == 0, restart_replicator(true))
    :: step("the replicator crashes", s == 1, restart_replicator(false))
    :: step("the replica is confirmed", MAY_CONFIRM, R.confirmed = true)

    :: step("the spare is prepared", MAY_PREPARE, prepare_spare())
    :: step("the old replica retires", MAY_RETIRE_OLD, retire_old())
#ifndef MIGRATING
    :: step("the old replica fails to write that it retires", MAY_RETIRE_OLD,
            R.may_have_retired = S.adopting.epoch)
#endif
    :: step("the replicator writes its memory again", !DISK_IS_KNOWN, R.may_have_retired = 0)
    :: step("the record is swapped", MAY_SWAP, swap())
    :: step("the server resumes", SAME(S.record, S.adopting), resume())
    :: step("the server gives the adoption up", MAY_GIVE_UP, end_adoption())
    :: step("the replica is disowned on both hosts",
            MAY_DISOWN && OTHER.record.epoch <= S.record.epoch, disown_on_both())
    :: step("the replica is disowned, and the other host vouched for",
            MAY_DISOWN && MAY_VOUCH, disown())

#ifdef MIGRATING
    MIGRATION_STEPS
#endif

    :: step("the spare learns that it is the replica",
            S.record.replica == r && S.record.epoch == R.prepared, become_replica())
    :: step("the replica learns that it is replaced", IS_REPLACED,
            R.is_replica = false; R.successor = 0)
    :: step("the server reads the arbiter", S.has_arbiter && arbiter.epoch > S.record.epoch,
            label(S.record, arbiter.epoch, arbiter.replica))
    :: step("the server learns of the active epoch",
            !S.has_arbiter && R.is_replica && R.last_active > S.record.epoch,
            label(S.record, R.last_active, r))
    :: step("the server learns of the successor",
            R.successor > S.record.epoch && S.record.replica != NOBODY,
            label(S.record, R.successor, (R.successor_is_nobody -> NOBODY : 1 - r)))

#ifndef MIGRATING
    :: step("the replicator leaves, since it is relieved", IS_RELIEVED, assert(!IS_AWAITED))
#endif
    :: step("no complete table is left", !HAS_COMPLETE(0) && !HAS_COMPLETE(1),
            assert(server_crashed && replicator_crashed))
    od
}

/* Server 0 serves in epoch 1, with replicator 0. */
init {
    c_code {
        now.removed = atoi(getenv("REMOVED"));
        now.server[0].has_arbiter = now.server[1].has_arbiter = atoi(getenv("ARBITER"));
        now.epochs_left = atoi(getenv("EPOCHS"));
    };
    atomic {
        when(server[0].has_arbiter, label(arbiter, 1, 0));
        replicator[0].for_arbiter = server[0].has_arbiter;
        replicator[1].for_arbiter = server[0].has_arbiter;
        label(server[0].record, 1, 0); label(server[1].record, 1, 0);
        label(server[0].table, 1, 0); server[0].table.complete = true;
        server[0].primary = true;
        copy_table(replicator[0].copy, server[0].table);
        replicator[0].is_replica = true; replicator[0].confirmed = true;
        replicator[0].granted = 1; replicator[0].last_active = 1;
        run pair(0, 0); run pair(0, 1); run pair(1, 0); run pair(1, 1)
    }
}
