/*
 * A host that joins with the state directory of another cluster. docs/replication.md has the rules.
 *
 * Each of two clusters has a server and a replica, at any epoch. Any replica may reach any server,
 * in any order. The epochs of the two have nothing to do with each other.
 *
 * It is asserted that neither cluster loses its replica or its table to the other.
 */

mtype:Rule = { retire_for_the_own_cluster, follow_the_own_cluster };
#define KEEPS(name) (removed != name)

typedef Server { byte cluster; byte epoch; bool has_table }
typedef Replica { byte last_active; bool is_replica }

/* Server i and replica i start in cluster i. */
Server server[2];
Replica replica[2];

byte removed;
byte epochs_left;
bool has_arbiter;

#define S server[s]
#define R replica[r]
#define step(story, guard, action) \
    d_step { guard -> printf("server %d, replicator %d: ", s, r); printf(story); printf("\n"); \
             action }

proctype pair(byte s; byte r) {
end:
    do
    :: step("the server takes over in a new epoch",
            S.cluster == r && R.is_replica && epochs_left > 0,
            epochs_left--; R.last_active++; S.epoch = R.last_active)
    :: step("the replica retires for a newer record",
            R.is_replica && S.epoch > R.last_active &&
            (S.cluster == r || !KEEPS(retire_for_the_own_cluster)), R.is_replica = false)
    :: step("the server follows a newer epoch, and drops its table",
            !has_arbiter && R.is_replica && R.last_active > S.epoch &&
            (S.cluster == r || !KEEPS(follow_the_own_cluster)),
            S.cluster = r; S.epoch = R.last_active; S.has_table = false)
    :: step("a copy is gone", !R.is_replica || !S.has_table, assert(false))
    od
}

init {
    c_code {
        now.removed = atoi(getenv("REMOVED"));
        now.has_arbiter = atoi(getenv("ARBITER"));
        now.epochs_left = atoi(getenv("EPOCHS"));
    };
    atomic {
        server[1].cluster = 1;
        server[0].has_table = true; server[1].has_table = true;
        replica[0].is_replica = true; replica[1].is_replica = true;
        run pair(0, 0); run pair(0, 1); run pair(1, 0); run pair(1, 1)
    }
}
