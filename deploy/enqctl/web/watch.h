// Watches the cluster for the page. However many look, the cluster is asked once a step, and a
// host that hangs delays no answer to the page.
#pragma once

#include "deploy/enqctl/frame/output.h"

enum {
    WATCH_STEP_MS = 1000
};

typedef struct Watch Watch;

Watch *watch_new(void);
void watch_free(Watch *watch);
void watch_look(Watch *watch, const Ctl *ctl);
// The latest status and statistics, and what came before; or {"problem": TEXT}. For any thread.
json_t *json_of_watch(Watch *watch);
