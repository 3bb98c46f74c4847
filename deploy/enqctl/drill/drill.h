// A drill: checked load, faults while it runs, and an audit of the table afterwards.
//
// Nothing here ends the program. What goes wrong is kept in `problem`, later steps do nothing, and
// the drill still cleans up and gives its verdict.
#pragma once

#include "deploy/enqctl/drill/load.h"
#include "deploy/enqctl/frame/connect.h"

#include <stdio.h>

enum {
    DRILL_FAULTS_MAX = 16,
    DRILL_CLIENTS_MAX = 256,
    DRILL_HELD_LOCKS_MAX = 10000000,
};

typedef struct {
    const char *name;
    uint64_t start_us, gap_us;
} Fault;

// Rows that were in the table before the load began.
typedef struct {
    uint64_t *hashes; // Sorted.
    size_t count, intact;
} Census;

typedef struct {
    uint64_t table_id, epoch;
} Era;

typedef struct {
    Ctl *ctl;
    LoadSettings settings;
    uint64_t held_lock_count, settle_ms, patience_ms;
    bool is_local;
    bool is_strict; // Nobody else unlocks, so a lock of others that goes is a lost one.

    enq_client *keeper; // Holds the drill's own locks throughout.
    Load *load;
    Census own, others;
    Era before, after;
    Fault faults[DRILL_FAULTS_MAX];
    size_t fault_count;
    uint64_t start_us, end_us, progress_us;

    Findings findings; // The load's and the audit's, once the drill is over.
    bool was_audited;
    bool ended_unserved; // Service never returned, so the last gap has no end.
    const char *problem; // Why the drill could not be completed.
} Drill;

// drill.c: the steps.

__attribute__((format(printf, 2, 3))) void drill_say(Drill *drill, const char *format, ...);
// Keeps the first problem.
void drill_give_up(Drill *drill, const char *problem);
// Sleeps for a moment, and shows progress. False once the drill cannot go on.
bool drill_tick(Drill *drill);
void drill_pause(Drill *drill, uint64_t ms);
// Waits until every worker has been answered anew.
void drill_await_service(Drill *drill);

void drill_begin(Drill *drill);
// False if the drill cannot go on.
bool drill_begin_fault(Drill *drill, const char *name);
// The fault that was begun has come only now: it dates from the request that it held up.
void drill_notice_fault(Drill *drill);
// Waits for service, and lets the load settle.
void drill_end_fault(Drill *drill);
// The fault that every cluster with a standby can play by itself.
void drill_switch_over(Drill *drill);
void drill_end(Drill *drill);
void drill_free(Drill *drill);

// audit.c

// Takes the drill's own locks, and notes every row of the table.
void audit_before(Drill *drill);
// Holds the table against those rows and against what the load was told. The load is at rest.
void audit_after(Drill *drill);

// local_faults.c

// Starts a cluster, drills it and removes it.
void drill_locally(Drill *drill);

// verdict.c

typedef struct {
    const char *label, *value;
    bool is_bad;
} VerdictLine;

enum {
    VERDICT_LINES_MAX = 12
};

typedef struct {
    ExitCode code;
    const char *result; // "passed", "failed" or "inconclusive".
    const char *sentence;
    VerdictLine lines[VERDICT_LINES_MAX];
    size_t line_count;
} Verdict;

Verdict verdict_of(const Drill *drill);
// `is_last` if no other gap can follow it.
const char *describe_gap(const Drill *drill, uint64_t gap_us, bool is_last);
void verdict_print(const Drill *drill, const Verdict *verdict);

// report.c

// Each replaces what the file held. The first is for a drill that has no figures.
void report_write_sentence(FILE *file, const char *sentence);
void report_write(FILE *file, const Drill *drill, const Verdict *verdict);
