// The deltas that are not the lock table's. docs/formats.md gives their fields.
#pragma once

#include "common/table/table.h"

enum {
    DELTA_SESSION_OPEN = TABLE_DELTA_TAG_END,
    DELTA_SESSION_CLOSE,
    DELTA_REPLY,
    DELTA_NOTICE,
    DELTA_QUARANTINE,
};
