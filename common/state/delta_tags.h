// The deltas that are not the lock table's. docs/formats.md gives their fields.
#pragma once

#include "common/records/records.h"

enum {
    DELTA_SESSION_OPEN = RECORDS_DELTA_TAG_END,
    DELTA_SESSION_CLOSE,
    DELTA_REPLY,
    DELTA_NOTICE,
    DELTA_QUARANTINE,
    DELTA_REPLIES_CONFIRMED,
};
