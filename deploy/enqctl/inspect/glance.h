// Every host's status, and the statistics of the one that matters. Nothing here ends the program.
#pragma once

#include "deploy/enqctl/inspect/query.h"

// Do not copy a Glance.
typedef struct {
    Survey survey;
    enq_client *client;           // Observes `survey.best`. NULL if no host answered.
    const Enq__Stats *stats;      // NULL if it did not answer that.
    const Enq__TableStats *table; // NULL unless it serves: then there is no count, not even 0.
} Glance;

// `interval_s` is that of the recent activity; 0 for the default.
void glance_take(const Ctl *ctl, uint32_t interval_s, Glance *glance);
void glance_free(Glance *glance);
// Why there is no table.
const char *glance_problem(Glance *glance);
ExitCode exit_code_of_glance(const Glance *glance);

#define INTERVAL_OPTION                                                                            \
    { "--interval", "SECONDS", "How far the recent reject rate looks back, up to 1h; default 60" }
uint32_t parse_interval_s(Ctl *ctl);

// The replica as the best host sees it, or NULL.
const Enq__ReplicatorStatus *survey_replica(const Survey *survey);
// How close the table is to refusing locks, from 0 to 1.
double table_fill(const Enq__TableStats *table);
double reject_rate(const Enq__Activity *activity);

// What `enqctl stats` prints.
json_t *json_of_glance(Glance *glance);
int print_statistics(Ctl *ctl, uint32_t interval_s);
