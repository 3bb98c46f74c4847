// What the applications do to the table.
#include "deploy/enqctl/health/health.h"
#include "deploy/enqctl/inspect/show.h"

#include <inttypes.h>

#define FILL_WARNING 0.90
#define FILL_FAILURE 0.99 // What is left may be too little for the next request.
#define REJECT_RATE_WARNING 0.10

enum {
    REJECT_JUMP_FACTOR = 3,
    REJECTS_TO_JUDGE_MIN = 20,
};

static void judge_fill(Findings *findings, const Enq__TableStats *table) {
    double fill = table_fill(table);
    Severity severity = fill >= FILL_FAILURE  ? FINDING_FAILED
                        : fill > FILL_WARNING ? FINDING_WARNING
                                              : FINDING_OK;
    finding_add(findings, "fill", "", severity, "the table is %s full%s%s", percent_text(fill).text,
                severity == FINDING_FAILED ? ", and may refuse any new lock" : "",
                severity != FINDING_OK ? "; see enqctl top, or raise enque/table_size" : "");
}

// A quota refuses locks in a table that is far from full.
static void judge_overflows(Findings *findings, const Enq__Activity *recent) {
    if (recent->overflows > 0)
        finding_add(findings, "overflow", "", FINDING_WARNING,
                    "%s lock request%s in the last %s met a full table or quota; see enqctl top",
                    count_text(recent->overflows).text, plural(recent->overflows),
                    seconds_text((recent->span_ms + 999) / 1000).text);
}

static void judge_age(Findings *findings, const Enq__Stats *stats, uint64_t old_ms) {
    const Enq__Row *oldest = stats->table->oldest;
    if (!oldest)
        return;
    uint64_t held_s = age_s(oldest->granted_at_s, stats->now_s);
    finding_judge(
        findings, "age", held_s * 1000 >= old_ms,
        arena_format(findings->arena, "the oldest lock, %.*s %.*s, has been held for %s",
                     BYTES_ARGS(oldest->name), BYTES_ARGS(oldest->argument),
                     seconds_text(held_s).text),
        arena_format(findings->arena, "see enqctl list --older-than %" PRIu64, old_ms / 1000));
}

// The yardstick is the rest of the last hour, since a lifetime's rate may be long out of date.
static void judge_rejects(Findings *findings, const Enq__Stats *stats) {
    const Enq__Activity *recent = stats->recent, *hour = stats->last_hour;
    uint64_t requests_before = hour->enqueue_requests - recent->enqueue_requests;
    double before = ratio(hour->enqueue_rejects - recent->enqueue_rejects, requests_before);
    double now = reject_rate(recent);
    bool jumped = recent->enqueue_rejects >= REJECTS_TO_JUDGE_MIN && now > REJECT_RATE_WARNING &&
                  now > REJECT_JUMP_FACTOR * before;
    Arena *arena = findings->arena;
    finding_judge(findings, "rejects", jumped,
                  arena_format(arena, "%s of %s lock requests in the last %s were refused%s",
                               percent_text(now).text, count_text(recent->enqueue_requests).text,
                               seconds_text(recent->span_ms / 1000).text,
                               requests_before ? arena_format(arena, ", against %s before",
                                                              percent_text(before).text)
                                               : ""),
                  "see enqctl top and enqctl trace --rejects");
}

void judge_workload(Health *health, uint64_t old_lock_ms) {
    judge_fill(&health->findings, health->summary->table);
    judge_overflows(&health->findings, health->summary->stats->recent);
    judge_age(&health->findings, health->summary->stats, old_lock_ms);
    judge_rejects(&health->findings, health->summary->stats);
}
