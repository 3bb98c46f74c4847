// Matching rows and requests against the patterns of a Filter.
#pragma once

#include "common/records/records.h"
#include "proto/inspect.pb-c.h"

typedef struct {
    Bytes name, argument, owner, update_owner;
    Bytes labels; // A packed enq.Labels. Of two values for a label the later counts.
} FilterSubject;

// Why the filter is invalid, or NULL. No filter at all is valid, and matches everything.
const char *filter_problem(const Enq__Filter *filter);
bool filter_matches(const Enq__Filter *filter, const FilterSubject *subject);

// Arguments count as padded with blanks.
Bytes without_padding(Bytes argument);
