// The table before and after a drill.
#include "common/base/memory.h"
#include "deploy/enqctl/drill/drill.h"

#include <stdlib.h>
#include <xxhash.h>

enum {
    LOCKS_PER_KEEPER_OWNER = 100
};

typedef struct {
    Drill *drill;
    char prefix[DRILL_TEXT_SIZE], keeper_prefix[DRILL_TEXT_SIZE];
    Buffer own, others; // The hashes of rows.
    Holding *holdings;  // Each row of the load takes its count away here. NULL before the load.
} Listing;

static bool starts_with(const char *text, const char *prefix) {
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

static uint64_t hash_row(const enq_row *row) {
    uint64_t numbers[] = {row->token, row->owner_count, row->update_count, row->mode, row->backup};
    const char *texts[] = {row->name, row->argument, row->owner, row->update_owner};
    uint64_t hash = XXH3_64bits(numbers, sizeof numbers);
    for (size_t i = 0; i < ARRAY_COUNT(texts); i++)
        hash = XXH3_64bits_withSeed(texts[i], strlen(texts[i]), hash);
    return hash;
}

static void settle_worker_row(Listing *listing, const enq_row *row) {
    Drill *drill = listing->drill;
    uint64_t surplus = (uint64_t)row->update_count + row->owner_count;
    size_t worker = strtoul(row->update_owner + strlen(listing->prefix), NULL, 10);
    for (size_t i = 0; worker < drill->settings.workers && i < WORKER_HOLDINGS; i++) {
        Holding *holding = &listing->holdings[worker * WORKER_HOLDINGS + i];
        if (strcmp(holding->argument, row->argument) != 0)
            continue;
        uint64_t matched = MIN_OF(holding->count, surplus);
        holding->count -= matched;
        surplus -= matched;
    }
    drill->findings.repeated += surplus;
}

static void take_row(Listing *listing, const enq_row *row) {
    bool is_own = starts_with(row->update_owner, listing->prefix);
    if (is_own && listing->holdings && !starts_with(row->update_owner, listing->keeper_prefix)) {
        settle_worker_row(listing, row);
    } else if (is_own || strcmp(row->name, DRILL_LOCK_NAME) != 0) { // Not another drill's.
        uint64_t hash = hash_row(row);
        buffer_append(is_own ? &listing->own : &listing->others, &hash, sizeof hash);
    }
}

static int compare_hashes(const void *a, const void *b) {
    uint64_t first = *(const uint64_t *)a, second = *(const uint64_t *)b;
    return (first > second) - (first < second);
}

static Census census_of(Buffer hashes) {
    Census census = {.hashes = (uint64_t *)hashes.data, .count = hashes.len / sizeof(uint64_t)};
    if (census.count > 0)
        qsort(census.hashes, census.count, sizeof(uint64_t), compare_hashes);
    return census;
}

static bool succeeded(Drill *drill, const char *what, enq_result result) {
    if (result != ENQ_OK)
        drill_give_up(drill, ctl_format(drill->ctl, "cannot %s: %s", what, last_message(result)));
    return result == ENQ_OK;
}

// On a session of its own, because the others may be lost.
static bool list_table(Drill *drill, Holding *holdings, Census *own, Census *others) {
    Listing listing = {.drill = drill, .holdings = holdings};
    run_prefix(drill->settings.run, listing.prefix);
    held_argument(drill->settings.run, 0, listing.keeper_prefix);
    listing.keeper_prefix[strlen(listing.keeper_prefix) - 1] = 0;

    enq_client *client = NULL;
    bool is_whole = succeeded(drill, "connect", enq_open(&drill->settings.client, &client));
    for (uint64_t cursor = 0; is_whole;) {
        is_whole = succeeded(drill, "list the table", enq_list(client, NULL, &cursor));
        const enq_reply *page = enq_last_reply();
        for (size_t i = 0; i < page->row_count; i++)
            take_row(&listing, page->rows[i]);
        if (cursor == 0)
            break;
    }
    if (client)
        enq_close(client, is_whole ? drill->ctl->timeout_ms : 0);
    *own = census_of(listing.own);
    *others = census_of(listing.others);
    return is_whole;
}

// Each owner is named as its first lock's argument is.
static bool hold_locks(Drill *drill, uint64_t first) {
    char arguments[LOCKS_PER_KEEPER_OWNER][DRILL_TEXT_SIZE];
    enq_entry entries[LOCKS_PER_KEEPER_OWNER];
    size_t count = MIN_OF(drill->held_lock_count - first, LOCKS_PER_KEEPER_OWNER);
    for (size_t i = 0; i < count; i++) {
        held_argument(drill->settings.run, first + i, arguments[i]);
        entries[i] = (enq_entry){.name = DRILL_LOCK_NAME, .argument = arguments[i]};
    }
    enq_request request = {
        .size = sizeof request, .owner = arguments[0], .locks = entries, .lock_count = count};
    return succeeded(drill, "take the drill's locks", enq_lock(drill->keeper, &request, NULL));
}

void audit_before(Drill *drill) {
    if (!succeeded(drill, "connect", enq_open(&drill->settings.client, &drill->keeper)))
        return;
    for (uint64_t first = 0; first < drill->held_lock_count; first += LOCKS_PER_KEEPER_OWNER)
        if (!hold_locks(drill, first))
            return;
    if (list_table(drill, NULL, &drill->own, &drill->others) &&
        drill->own.count != drill->held_lock_count)
        drill_give_up(drill, "the table's list does not show the locks that were just granted");
}

static void count_intact(Census *before, Census after) {
    for (size_t then = 0, now = 0; then < before->count && now < after.count;) {
        int order = compare_hashes(&before->hashes[then], &after.hashes[now]);
        before->intact += order == 0;
        then += order <= 0;
        now += order >= 0;
    }
}

void audit_after(Drill *drill) {
    Holding *holdings = load_holdings(drill->load);
    Census own, others;
    drill->was_audited = list_table(drill, holdings, &own, &others);
    if (drill->was_audited) {
        count_intact(&drill->own, own);
        count_intact(&drill->others, others);
        drill->findings.lost += drill->own.count - drill->own.intact;
        for (size_t i = 0; i < (size_t)drill->settings.workers * WORKER_HOLDINGS; i++)
            drill->findings.lost += holdings[i].count;
    }
    free(own.hashes);
    free(others.hashes);
    free(holdings);
}
