// What the page asks the serving server: "locks", "why", "waiters" and "top".
#pragma once

#include "deploy/enqctl/frame/output.h"
#include "deploy/enqctl/web/request.h"

// The answer, or {"problem": TEXT}. NULL if there is no such question.
json_t *question_answer(const Ctl *ctl, const char *name, HttpRequest *request);
