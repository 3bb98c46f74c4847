// When a certificate, or something that it depends on, stops being valid.
#pragma once

#include "common/base/limits.h"

#include <stdbool.h>
#include <stdint.h>

enum {
    EXPIRY_NAME_BYTES = 320,
    DAY_S = 24 * 3600,
};

typedef struct {
    int64_t at_s;                  // Unix time; 0 if there is nothing that could.
    char whose[EXPIRY_NAME_BYTES]; // Not yet printable.
} Expiry;

static inline bool expires_soon(int64_t at_s, int64_t now_s) {
    return at_s != 0 && at_s - now_s < (int64_t)CERTIFICATE_WARNING_DAYS * DAY_S;
}

static inline bool expires_before(int64_t at_s, const Expiry *first) {
    return at_s != 0 && (first->at_s == 0 || at_s < first->at_s);
}
