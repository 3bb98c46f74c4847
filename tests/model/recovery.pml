/*
 * The backup file, and starting a new table with or without an operator. docs/recovery.md has the
 * rules. The method is that of failover.pml, whose rules appear here in fewer steps.
 *
 * Server 0 and replicator 0 share a host, and so do the other two. A table's content is two bits:
 * whether it has `all` acknowledged changes, and whether it has all the `durable` ones. A backup
 * file has only the second. No rule reads them. Three things are asserted:
 *
 *   1. A change is acknowledged only on top of all earlier ones, or of the newest table.
 *   2. A recovery without an operator keeps every durable change.
 *   3. It happens only if no server has a table from which the replica could refill.
 */

#define NOBODY 2
#define SKIPPED_FOR_THE_DEAD 16
#define MAX(a, b) (a > b -> a : b)

mtype:Rule = {
    wait_for_the_file, sync_the_spares_file, ask_the_last_grantee, ask_every_host_in_a_takeover,
    every_host_confirms, distrust_a_host_that_forgot, vouch_for_a_host_that_forgot,
    forget_until_service, vouch_for_the_unreachable
};
#define RULE(name) (removed != name)

typedef Record { byte epoch; byte replica }
typedef Table { byte epoch; byte replica; bool all; bool durable } /* Epoch 0: there is none. */

typedef Server {
    Record record; bool forgot; Table saved; /* On its disk. */
    Table table;                             /* Its own, or one that it was granted. */
    bool primary;
    Record wanted                            /* The change of the record that it is making. */
}

typedef Replicator {
    bool is_replica; byte granted; byte last_active; byte grantee; /* On its disk. */
    byte prepared; byte inherited; byte successor; bool file_is_durable;
    Table copy;
    bool founded; /* Its copy is a new table, which the record does not name yet. */
    bool confirmed
}

Server server[2];
Replicator replicator[2];
Record arbiter;

byte removed;
bool has_arbiter;
byte epochs_left;
bool has_wiped;

#define S server[s]
#define R replicator[r]
#define OTHER server[1 - s]
#define SAME(a, b) (a.epoch == b.epoch && a.replica == b.replica)
#define IS_CURRENT(t) (t.epoch > 0 && \
    ((t.replica == r && t.epoch >= R.last_active) || t.epoch == R.inherited))
#define HAS_COPY (IS_CURRENT(R.copy) && !R.founded)
#define IS_IDLE(host) (!server[host].primary && server[host].wanted.epoch == 0)
#define HOLDS_TABLE (S.table.epoch > 0 && S.table.epoch == S.record.epoch)
#define ARBITER_AGREES (!has_arbiter || SAME(arbiter, S.record))

#define label(to, e, who) to.epoch = e; to.replica = who
#define copy_table(to, from) \
    label(to, from.epoch, from.replica); to.all = from.all; to.durable = from.durable
#define drop(t) label(t, 0, 0); t.all = false; t.durable = false
#define outdate(t, is_durable) t.all = false; t.durable = t.durable && !is_durable
#define when(condition, action) if :: condition -> action :: else fi

inline outdate_everything(is_durable) {
    for (i : 0 .. 1) {
        outdate(server[i].table, is_durable); outdate(server[i].saved, is_durable);
        outdate(replicator[i].copy, is_durable);
        replicator[i].file_is_durable = replicator[i].file_is_durable && !is_durable
    }
    i = 0
}

#define set_record(e) label(S.record, e, r); when(has_arbiter, label(arbiter, e, r))

/* ---- Serving ---- */

#define MAY_GRANT (R.is_replica && R.confirmed && epochs_left > 0 && IS_IDLE(s) && \
    S.record.replica == r && S.record.epoch > 0 && ARBITER_AGREES && \
    (HAS_COPY || IS_CURRENT(S.table)))
inline grant_epoch() {
    epochs_left--;
    R.granted = MAX(R.granted, S.record.epoch) + 1;
    R.grantee = s;
    when(HAS_COPY, R.copy.epoch = R.granted; copy_table(S.table, R.copy));
    label(S.table, R.granted, r);
    set_record(R.granted);
    drop(S.saved);
    S.primary = true
}

#define IS_FOLLOWED (S.primary && SAME(S.table, S.record) && S.table.replica == r && \
    S.wanted.epoch == 0 && R.is_replica && R.granted == S.table.epoch)
inline acknowledge(is_durable) {
    assert(S.table.all && S.table.durable);
    R.last_active = R.granted; R.inherited = 0;
    outdate_everything(is_durable);
    S.table.all = true; S.table.durable = true;
    copy_table(R.copy, S.table); R.founded = false;
    when(is_durable && RULE(wait_for_the_file), R.file_is_durable = true)
}

/* ---- Stopping and starting ---- */

inline restart_server(host, cleanly) {
    when(cleanly && server[host].table.epoch > 0,
         copy_table(server[host].saved, server[host].table));
    copy_table(server[host].table, server[host].saved);
    server[host].primary = false;
    label(server[host].wanted, 0, 0)
}

inline crash_replicator(host) {
    drop(replicator[host].copy);
    replicator[host].founded = false;
    replicator[host].confirmed = has_arbiter
}

inline wipe_server() {
    has_wiped = true;
    drop(S.saved); label(S.record, 0, 0);
    S.forgot = !has_arbiter;
    restart_server(s, false)
}

#define NAMES_IT(host) (server[host].record.epoch > 0 && server[host].record.replica == r)
#define MAY_CONFIRM (!R.confirmed && R.is_replica && \
    ((NAMES_IT(R.grantee) && R.granted == R.last_active) || (NAMES_IT(0) && NAMES_IT(1))))

/* ---- Changing the replica ---- */

#define MAY_PREPARE (HOLDS_TABLE && S.wanted.epoch == 0 && epochs_left > 0 && \
    !R.is_replica && R.last_active <= S.table.epoch)
inline prepare(skipped) {
    epochs_left--;
    R.granted = MAX(R.granted, S.record.epoch) + 1 + skipped;
    R.prepared = R.granted; R.grantee = s;
    label(R.copy, R.prepared, r);
    label(S.wanted, R.prepared, r)
}
inline prepare_spare() {
    prepare((S.record.replica == NOBODY -> SKIPPED_FOR_THE_DEAD : 0));
    R.last_active = S.table.epoch; R.inherited = S.table.epoch;
    R.copy.all = S.table.all; R.copy.durable = S.table.durable; R.founded = false;
    when(RULE(sync_the_spares_file), R.file_is_durable = S.table.durable)
}

#define OLD replicator[1 - r]
#define MAY_ADOPT (S.wanted.epoch > 0 && S.wanted.replica == r && S.record.replica != r && \
    HOLDS_TABLE && ARBITER_AGREES && (has_arbiter || S.record.replica == NOBODY || \
                                      (OLD.is_replica && OLD.granted == S.table.epoch)))
inline adopt() {
    when(!has_arbiter && S.record.replica != NOBODY,
         OLD.is_replica = false; OLD.successor = S.wanted.epoch);
    set_record(S.wanted.epoch);
    label(S.table, S.wanted.epoch, r); label(S.wanted, 0, 0);
    drop(S.saved);
    S.primary = true
}

/* `replica adopt --old-is-dead` reaches both hosts. The operator vouches only for what is true. */
#define MAY_DISOWN (!has_arbiter && HOLDS_TABLE && S.record.replica == r && \
    S.wanted.epoch == 0 && IS_IDLE(1 - s) && OTHER.record.epoch <= S.record.epoch && \
    (OTHER.record.epoch > 0 && (!OTHER.forgot || !RULE(vouch_for_a_host_that_forgot)) || \
     S.table.all))
inline disown() {
    drop(OTHER.table); drop(OTHER.saved);
    label(OTHER.record, S.record.epoch, NOBODY);
    S.record.replica = NOBODY;
    crash_replicator(r)
}

/* ---- Recovering without an operator ---- */

#define SHOWS_NO_TABLE(host) (IS_IDLE(host) && !IS_CURRENT(server[host].table))
#define CONFIRMS(host) (SHOWS_NO_TABLE(host) && NAMES_IT(host) && \
    (!server[host].forgot || !RULE(distrust_a_host_that_forgot)))
#define ONE_HOST_WILL_DO ((has_arbiter || !RULE(every_host_confirms)) && \
    (R.granted == R.last_active || !RULE(ask_every_host_in_a_takeover)))
#define MAY_RECOVER (R.is_replica && R.confirmed && !HAS_COPY && epochs_left > 0 && \
    SHOWS_NO_TABLE(s) && NAMES_IT(s) && ARBITER_AGREES && \
    (ONE_HOST_WILL_DO -> CONFIRMS(R.grantee) || !RULE(ask_the_last_grantee) \
                       : CONFIRMS(0) && CONFIRMS(1)))
#define COULD_REFILL(host) (server[host].table.all && IS_CURRENT(server[host].table))
inline recover() {
    assert(R.file_is_durable);
    assert(!COULD_REFILL(0) && !COULD_REFILL(1));
    prepare(0);
    outdate_everything(false);
    R.inherited = 0; R.founded = true;
    R.copy.all = true; R.copy.durable = true;
    set_record(S.wanted.epoch); label(S.wanted, 0, 0)
}

/* ---- Accepting a loss, at a spare ---- */

/* The other host cannot be asked. The operator cuts its power, and it may come back at any time. */
#define MAY_ACCEPT_LOSS (s == r && IS_IDLE(s) && !HOLDS_TABLE && S.record.epoch > 0 && \
    S.record.replica != r && !R.is_replica && ARBITER_AGREES && epochs_left > 0)
inline accept_loss() {
    when(RULE(vouch_for_the_unreachable),
         drop(OTHER.saved); restart_server(1 - s, false); crash_replicator(1 - s));
    prepare(SKIPPED_FOR_THE_DEAD);
    outdate_everything(true);
    drop(S.table); drop(S.saved);
    R.inherited = 0; R.founded = true; R.file_is_durable = true;
    R.copy.all = true; R.copy.durable = true;
    set_record(S.wanted.epoch); label(S.wanted, 0, 0);
    become_replica()
}

/* ---- What each learns from the views of the others ---- */

#define IS_REPLACED (R.is_replica && S.record.replica != r && \
    S.record.epoch + (S.record.replica == NOBODY) > R.last_active)
inline become_replica() {
    R.is_replica = true; R.confirmed = true; R.founded = false;
    R.last_active = R.prepared; R.prepared = 0; R.successor = 0
}

#define SEES_SERVICE (IS_FOLLOWED && R.last_active == R.granted && SAME(OTHER.record, S.record))

#define step(story, guard, action) \
    d_step { guard -> printf("server %d, replicator %d: ", s, r); printf(story); printf("\n"); \
             action }

proctype pair(byte s; byte r) {
    byte i;
    do
    :: step("the server takes over", MAY_GRANT, grant_epoch())
    :: step("a session's change is acknowledged", IS_FOLLOWED, acknowledge(false))
    :: step("a durable change is acknowledged", IS_FOLLOWED, acknowledge(true))
    :: step("the server stands by", S.primary, S.primary = false)

    :: step("the server stops and starts", r == 0, restart_server(s, true))
    :: step("the server crashes", r == 1, restart_server(s, false))
    :: step("the server loses its state directory", r == 0 && !has_wiped, wipe_server())
    :: step("the replicator crashes", s == 0, crash_replicator(r))
    :: step("the replica is confirmed", MAY_CONFIRM, R.confirmed = true)

    :: step("the spare is prepared", MAY_PREPARE, prepare_spare())
    :: step("the spare is adopted", MAY_ADOPT, adopt())
    :: step("the server gives the adoption up", S.wanted.epoch > 0, label(S.wanted, 0, 0))
    :: step("the replica is declared dead", MAY_DISOWN, disown())

    :: step("the replica recovers without an operator", MAY_RECOVER, recover())
    :: step("an operator accepts the loss", MAY_ACCEPT_LOSS, accept_loss())

    :: step("the replicator learns that the record names it",
            S.record.replica == r && S.record.epoch == R.prepared && R.prepared > 0,
            become_replica())
    :: step("the replica learns that it is replaced", IS_REPLACED,
            R.is_replica = false; R.successor = 0)
    :: step("the server reads the arbiter", arbiter.epoch > S.record.epoch,
            label(S.record, arbiter.epoch, arbiter.replica))
    :: step("the server learns of the active epoch",
            !has_arbiter && R.is_replica && R.last_active > S.record.epoch,
            label(S.record, R.last_active, r); S.forgot = S.forgot && RULE(forget_until_service))
    :: step("the server learns of the successor",
            R.successor > S.record.epoch && S.record.replica != NOBODY,
            label(S.record, R.successor, 1 - r))
    :: step("the other server sees the replica acknowledge", SEES_SERVICE, OTHER.forgot = false)
    :: step("the server sees the replica acknowledge", IS_FOLLOWED && R.last_active == R.granted,
            S.forgot = false)
    od
}

/* Server 0 serves in epoch 1, with replicator 1. */
init {
    c_code {
        now.removed = atoi(getenv("REMOVED"));
        now.has_arbiter = atoi(getenv("ARBITER"));
        now.epochs_left = atoi(getenv("EPOCHS")) + 1;
    };
    atomic {
        when(has_arbiter, label(arbiter, 1, 1));
        label(server[0].record, 1, 1); label(server[1].record, 1, 1);
        label(server[0].table, 1, 1); server[0].table.all = true; server[0].table.durable = true;
        server[0].primary = true;
        copy_table(replicator[1].copy, server[0].table);
        replicator[1].is_replica = true; replicator[1].confirmed = true;
        replicator[1].granted = 1; replicator[1].last_active = 1;
        replicator[1].file_is_durable = true;
        run pair(0, 0); run pair(0, 1); run pair(1, 0); run pair(1, 1)
    }
}
