// A search for items whose key matches a probe. It may run over several sets, one after another.
#pragma once

#include "common/records/pool.h"
#include "enqserver/table/budget.h"
#include "enqserver/table/probe.h"

typedef enum {
    MATCH_ALL, // Every item of the set has the probe's argument.
    MATCH_SAME_ARGUMENT,
    MATCH_OVERLAP,
} Match;

typedef struct {
    const Probe *probe;                                    // Its name and argument.
    unsigned modes;                                        // A bit for each.
    bool (*accept)(const void *context, const void *item); // NULL accepts all.
    const void *context;
    Budget *budget; // NULL for no limit.
    IdList *ids;    // Takes the accepted items. NULL to find only the oldest.
    // It stops at that many ids, or once that many have matched and it has accepted one. 0: never.
    uint32_t enough;

    uint32_t oldest; // The accepted item with the lowest order, or 0.
    uint64_t oldest_order;
    uint32_t matched;
    bool has_enough;
    bool is_cut_short; // By the budget.
} Query;

static inline bool query_goes_on(const Query *query) {
    return !query->has_enough && !query->is_cut_short;
}

static inline void query_spend(Query *query, uint64_t ns) {
    if (!query->budget)
        return;
    query->is_cut_short = budget_is_spent(query->budget);
    budget_spend(query->budget, ns);
}

// For an item that matches. True if the later ones of its argument and mode are of no use.
static inline bool query_offer(Query *query, uint32_t id, const Key *key) {
    query->matched++;
    bool is_too_late = query->oldest && key->order >= query->oldest_order;
    bool is_accepted = !is_too_late && (!query->accept || query->accept(query->context, key));
    if (is_accepted && query->ids) {
        ids_push(query->ids, id);
    } else if (is_accepted) {
        query->oldest = id;
        query->oldest_order = key->order;
    }
    size_t progress = query->ids ? ids_count(query->ids) : query->oldest ? query->matched : 0;
    query->has_enough = query->enough > 0 && progress >= query->enough;
    return !query->ids && (is_too_late || is_accepted);
}

// Offers the items that overlap the probe and have this Key.placement. Each item starts with a Key.
// `ids` lists the items to read; NULL reads the whole pool, which must lack no page.
void query_read_items(Query *query, const Pool *items, const IdList *ids, unsigned placement);
