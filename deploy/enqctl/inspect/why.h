#pragma once

#include "deploy/enqctl/frame/output.h"

// What `enqctl why --json` prints.
json_t *json_of_explanation(const Enq__Explanation *why);
