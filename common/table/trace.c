// Finds the waiters that an owner blocks, directly or through others.
//
// A waiter waits for the owners of the foreign slots that refuse it, and for the earlier waiters to
// which it must yield. An owner waits wherever a waiter presents it. The trace runs against these
// arrows, so it costs nothing for an owner that is in nobody's way. It is bounded: a cycle beyond
// its reach lasts until a wait runs out.
#include "common/table/queue.h"

#include <stdlib.h>

enum {
    FIRST_TRY_STEPS = 64
};

typedef struct {
    Waiters *waiters;
    uint64_t work_end;
    // It stops at this waiter, or at any that presents the goal party.
    const Waiter *goal;
    Kind goal_slot;
    uint32_t goal_party;
    Waiter *found;
} Trace;

// What the wants of a line may be waiting for: an owner's slot, or an earlier want.
typedef struct {
    Waiter *waiter; // The one that was reached before, or NULL.
    Bytes owner;
    Kind slot;
    uint32_t party;
    const Want *want;
} Obstacle;

static Trace begin(Waiters *waiters, uint64_t work_end) {
    waiters->round++;
    waiters->reached.len = 0;
    return (Trace){.waiters = waiters, .work_end = work_end};
}

static bool goes_on(const Trace *trace) {
    return !trace->found && work_done(trace->waiters) < trace->work_end;
}

static void reach(Trace *trace, Waiter *waiter, const Obstacle *obstacle) {
    waiter->traced_round = trace->waiters->round;
    waiter->waits_for = obstacle->waiter;
    waiter->waits_for_owner = obstacle->owner;
    list_waiter(&trace->waiters->reached, waiter);
    if (waiter == trace->goal || waiter->standing.party[trace->goal_slot] == trace->goal_party)
        trace->found = waiter;
}

static bool is_in_the_way(const Obstacle *obstacle, const Want *want) {
    if (obstacle->want)
        return must_yield(&want->waiter->standing, want->slots, obstacle->want);
    return want->waiter->standing.party[obstacle->slot] != obstacle->party;
}

static void trace_line(Trace *trace, Line *line, const Obstacle *obstacle) {
    uint64_t round = trace->waiters->round;
    if (line->traced_round != round) {
        line->traced_round = round;
        line->untraced = TAILQ_LAST(&line->wants, WantList);
    }
    uint64_t after = obstacle->want ? want_arrival(obstacle->want) : 0;
    for (const Want *want = line->untraced; want && want_arrival(want) > after && goes_on(trace);
         want = want_before(want), trace->waiters->steps++) {
        if (want->waiter->traced_round != round && is_in_the_way(obstacle, want))
            reach(trace, want->waiter, obstacle);
        if (want == line->untraced && want->waiter->traced_round == round)
            line->untraced = want_before(want);
    }
}

static void trace_lines(Trace *trace, Bytes name, Text argument, unsigned modes,
                        const Obstacle *obstacle) {
    Waiters *waiters = trace->waiters;
    find_lines(waiters, name, argument, modes);
    for (size_t i = 0; i < ids_count(&waiters->found_lines); i++)
        trace_line(trace, line_at(waiters, ids_at(&waiters->found_lines, i)), obstacle);
}

static void trace_each_row(Trace *trace, uint32_t owner, const Obstacle *obstacle) {
    const Table *table = trace->waiters->table;
    const RowId *rows = holding_at(table, obstacle->slot, owner)->rows;
    for (uint32_t i = 0; i < *entry_uses(table, obstacle->slot, owner) && goes_on(trace); i++) {
        const Row *row = row_at(table, rows[i]);
        if (!slot_is_handed_over(row, obstacle->slot))
            trace_lines(trace, entry_text(entry_at(table, KIND_NAME, row->key.name)),
                        key_text(&row->key), modes_refused_by(row->key.mode), obstacle);
    }
}

// Replaces `found_rows` with those that would refuse the line's wants if they were foreign.
static void find_rows_against(Waiters *waiters, const Line *line) {
    find_overlapping(waiters->table, line_name(waiters, line), key_text(&line->key),
                     modes_refusing(line->key.mode), &waiters->found_rows);
    waiters->steps += 1 + ids_count(&waiters->found_rows);
}

static void trace_each_line(Trace *trace, uint32_t owner, const Obstacle *obstacle) {
    Waiters *waiters = trace->waiters;
    POOL_EACH (&waiters->lines, id) {
        Line *line = line_at(waiters, id);
        if (!line->key.name || !goes_on(trace))
            continue;
        find_rows_against(waiters, line);
        for (size_t i = 0; i < ids_count(&waiters->found_rows); i++) {
            const Row *row = row_at(waiters->table, ids_at(&waiters->found_rows, i));
            if (row->owner[obstacle->slot] == owner && !slot_is_handed_over(row, obstacle->slot))
                trace_line(trace, line, obstacle);
        }
    }
}

static void trace_owner(Trace *trace, Kind slot, Bytes id, uint32_t party, Waiter *waiter) {
    Waiters *waiters = trace->waiters;
    if (party && party_at(waiters, slot, party)->traced_round == waiters->round)
        return;
    if (party)
        party_at(waiters, slot, party)->traced_round = waiters->round;
    uint32_t owner = entry_find(waiters->table, slot, id);
    if (!owner)
        return;
    // An owner may hold far more locks than anyone waits for.
    Obstacle obstacle = {.waiter = waiter, .owner = id, .slot = slot, .party = party};
    size_t lines_cost =
        4 * waiters->line_count + pool_end(&waiters->lines) / ITEMS_SCANNED_PER_STEP;
    if (*entry_uses(waiters->table, slot, owner) <= lines_cost)
        trace_each_row(trace, owner, &obstacle);
    else
        trace_each_line(trace, owner, &obstacle);
}

// Goes on from each waiter that has been reached.
static void spread(Trace *trace) {
    Waiters *waiters = trace->waiters;
    for (size_t i = 0; i < waiters->reached.len / sizeof(Waiter *) && goes_on(trace); i++) {
        Waiter *waiter = ((Waiter **)waiters->reached.data)[i];
        const uint32_t *party = waiter->standing.party;
        EACH_SLOT (slot, BOTH_SLOTS)
            trace_owner(trace, slot, party_id(waiters, slot, party[slot]), party[slot], waiter);
        for (size_t w = 0; w < waiter->want_count && goes_on(trace); w++) {
            const Want *want = &waiter->wants[w];
            const Line *line = line_at(waiters, want->line);
            Kind slot = want->slots >> KIND_UPDATE ? KIND_UPDATE : KIND_DIALOG;
            Obstacle obstacle = {waiter, party_id(waiters, slot, party[slot]), .want = want};
            trace_lines(trace, line_name(waiters, line), key_text(&line->key),
                        modes_contending(line->key.mode), &obstacle);
        }
    }
}

static Trace trace_request(Waiters *waiters, const Demand *demand, const Standing *standing,
                           const Waiter *goal, uint64_t steps) {
    Trace trace = begin(waiters, work_done(waiters) + steps);
    trace.goal = goal;
    EACH_SLOT (slot, BOTH_SLOTS)
        trace_owner(&trace, slot, demand->owner[slot], standing->party[slot], NULL);
    spread(&trace);
    return trace;
}

void trace_overtaken(Waiters *waiters, const Demand *demand, Standing *standing) {
    trace_request(waiters, demand, standing, NULL, DEADLOCK_SEARCH_STEPS_MAX);
    Waiter *const *reached = (Waiter **)waiters->reached.data;
    size_t count = waiters->reached.len / sizeof *reached;
    uint64_t *arrivals = (uint64_t *)buffer_reserve(&waiters->overtaken, count * sizeof *arrivals);
    for (size_t i = 0; i < count; i++)
        arrivals[i] = reached[i]->standing.arrival;
    qsort(arrivals, count, sizeof *arrivals, compare_arrivals);
    standing->overtaken = arrivals;
    standing->overtaken_count = count;
}

// The cycle runs from `closing` along waits_for, and from the end of that chain back to `closing`.
// Returns its latest waiter, and names the owners, starting with that waiter's.
static Waiter *describe_cycle(Waiters *waiters, Waiter *closing, Verdict *verdict) {
    Waiter *victim = closing, *before_victim = NULL, *last = closing;
    for (; last->waits_for; last = last->waits_for) {
        if (last->waits_for->standing.arrival > victim->standing.arrival) {
            victim = last->waits_for;
            before_victim = last;
        }
    }
    Arena *scratch = &waiters->table->scratch;
    verdict->result = ENQ__RESULT__DEADLOCK;
    verdict->message = NULL;
    verdict->cycle = arena_allocate(scratch, CYCLE_OWNERS_NAMED_MAX * sizeof(Bytes));
    const Waiter *first = before_victim ? before_victim : last, *member = first;
    do {
        verdict->cycle[verdict->cycle_count++] = arena_copy(scratch, member->waits_for_owner);
        member = member->waits_for ? member->waits_for : closing;
    } while (member != first && verdict->cycle_count < CYCLE_OWNERS_NAMED_MAX);
    return victim;
}

static bool is_waiting(Waiters *waiters, Kind slot, uint32_t owner) {
    return first_of_owner(waiters, slot, entry_text(entry_at(waiters->table, slot, owner))) != NULL;
}

static bool holders_may_be_waiting(Waiters *waiters, const Waiter *waiter) {
    uint64_t work_end = work_done(waiters) + DEADLOCK_SEARCH_STEPS_MAX;
    for (size_t w = 0; w < waiter->want_count; w++) {
        find_rows_against(waiters, line_at(waiters, waiter->wants[w].line));
        if (work_done(waiters) >= work_end)
            return true;
        for (size_t i = 0; i < ids_count(&waiters->found_rows); i++) {
            const Row *row = row_at(waiters->table, ids_at(&waiters->found_rows, i));
            EACH_SLOT (slot, row_slots(row))
                if (is_waiting(waiters, slot, row->owner[slot]))
                    return true;
        }
    }
    return false;
}

// A new waiter yields to none that its owners block, so a cycle must leave it through a row. That
// gives a second way to rule one out, for an owner that many are waiting for.
bool trace_deadlock(Waiters *waiters, const Demand *demand, Waiter *waiter, Verdict *verdict) {
    Trace trace = trace_request(waiters, demand, &waiter->standing, waiter, FIRST_TRY_STEPS);
    if (!trace.found && !goes_on(&trace) && holders_may_be_waiting(waiters, waiter))
        trace =
            trace_request(waiters, demand, &waiter->standing, waiter, DEADLOCK_SEARCH_STEPS_MAX);
    if (trace.found)
        describe_cycle(waiters, waiter, verdict);
    return trace.found != NULL;
}

// The request may have unlocked or promoted its own lock again.
static bool still_holds(Table *table, const Demand *demand, const Wish *wish, Kind slot) {
    uint32_t owner[SLOT_COUNT];
    demand_find_owners(table, demand, owner);
    Probe probe;
    probe_init(&probe, entry_find(table, KIND_NAME, wish->name), wish->argument,
               mode_granted(wish->mode));
    return probe.name && find_own_row(table, &probe, owner, 1U << slot);
}

// A new cycle passes through a lock that was just granted, and a wait of the same owner.
static Waiter *find_cycle_through(Waiters *waiters, const Demand *demand, Kind slot,
                                  uint64_t work_end) {
    uint32_t party = dictionary_find(&waiters->owners[slot], demand->owner[slot]);
    if (!party)
        return NULL;
    Trace trace = begin(waiters, work_end);
    trace.goal_slot = slot;
    trace.goal_party = party;
    Obstacle obstacle = {.owner = demand->owner[slot], .slot = slot, .party = party};
    for (uint32_t i = 0; i < demand->lock_count && goes_on(&trace); i++) {
        const Wish *wish = &demand->locks[i];
        if (!wish->check && wish->slots >> slot & 1 &&
            still_holds(waiters->table, demand, wish, slot))
            trace_lines(&trace, wish->name, wish->argument,
                        modes_refused_by(mode_granted(wish->mode)), &obstacle);
    }
    spread(&trace);
    return trace.found;
}

void break_cycles_after_grant(Waiters *waiters, const Demand *demand) {
    uint64_t work_end = work_done(waiters) + DEADLOCK_SEARCH_STEPS_MAX;
    EACH_SLOT (slot, BOTH_SLOTS) {
        for (Waiter *closing; (closing = find_cycle_through(waiters, demand, slot, work_end));) {
            Verdict verdict = {0};
            queue_end(waiters, describe_cycle(waiters, closing, &verdict), &verdict);
        }
    }
}
