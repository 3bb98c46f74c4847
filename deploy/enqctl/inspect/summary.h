// Every host's status, and the statistics of the one that matters. Nothing here ends the program.
#pragma once

#include "deploy/enqctl/inspect/query.h"

// Do not copy a Summary.
typedef struct {
    Survey survey;
    enq_client *client;           // Observes `survey.best`. NULL if no host answered.
    const Enq__Stats *stats;      // NULL if it did not answer that.
    const Enq__TableStats *table; // NULL unless it serves: then there is no count, not even 0.
} Summary;

// A server counts as serving only if it answers a request through its second copy. Where that, or
// a standby's silence, belies a server's status, the status is corrected.
// `interval_s` is that of the recent activity; 0 for the default.
void summary_take(const Ctl *ctl, uint32_t interval_s, Summary *summary);
void summary_free(Summary *summary);
// Why there is no table.
const char *summary_problem(Summary *summary);
ExitCode exit_code_of_summary(const Summary *summary);

#define INTERVAL_OPTION                                                                            \
    { "--interval", "SECONDS", "How far the recent reject rate looks back, up to 1h; default 60" }
uint32_t parse_interval_s(Ctl *ctl);

// The replica as the best host sees it, or NULL.
const Enq__ReplicatorStatus *survey_replica(const Survey *survey);
// How close the table is to refusing locks, from 0 to 1.
double table_fill(const Enq__TableStats *table);
double reject_rate(const Enq__Activity *activity);

// What `enqctl stats` prints.
json_t *json_of_summary(Summary *summary);
int print_statistics(Ctl *ctl, uint32_t interval_s);
