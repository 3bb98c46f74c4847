// Who holds a lock, who waits for it, and what the holders wait for in turn.
#pragma once

#include "common/listing/answer.h"
#include "enqserver/inspect/inspect.h"

// Returns false if the table puts it off.
bool why_answer(const Inspection *inspection, const Enq__WhyRequest *request, const Answer *answer);
