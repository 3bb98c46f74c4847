// An operator's deletion of rows that were listed before.
#pragma once

#include "common/listing/answer.h"
#include "enqserver/inspect/inspect.h"

// Returns how many rows it deleted.
size_t delete_answer(const Inspection *inspection, const AuditEntry *actor,
                     const Enq__DeleteRequest *request, const Answer *answer);
