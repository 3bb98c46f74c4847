// Whether a disk that the daemon needs is nearly full.
#pragma once

#include "common/config/config.h"

#include <uv.h>

// It has a job of its own, so that a disk that hangs holds up nothing else.
typedef struct {
    uv_work_t job;
    bool is_running;
    const Config *config;
    Program program;
    char *problem;
    char found[REASON_BYTES]; // The job's own while it runs.
} SpaceCheck;

// Unless a check is still running, starts one. At its end `problem`, which has room for
// REASON_BYTES, names such a disk or is empty.
void space_check_start(SpaceCheck *check, uv_loop_t *loop, const Config *config, Program program,
                       char *problem);
