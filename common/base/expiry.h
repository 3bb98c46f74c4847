// When a certificate, or something that it depends on, stops being valid.
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum {
    EXPIRY_NAME_BYTES = 320
};

typedef struct {
    int64_t at_s;                  // Unix time; 0 if there is nothing that could.
    char whose[EXPIRY_NAME_BYTES]; // Not yet printable.
} Expiry;

static inline bool expires_before(int64_t at_s, const Expiry *first) {
    return at_s != 0 && (first->at_s == 0 || at_s < first->at_s);
}
