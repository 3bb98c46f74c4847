// The doctor's real lock.
#pragma once

#include "deploy/enqctl/health/health.h"

// Takes and releases it, and adds a finding for each leg. Returns their times, for the JSON
// document.
json_t *probe_locking(Ctl *ctl, Health *health);
