// What gRPC's callers were granted, and until when they may rely on it: the promises, for owners
// that have only a time to live. They lock under a name of their own.
#pragma once

#include <stdbool.h>
#include <stdint.h>

typedef struct {
    const char *owner, *argument;
    bool is_shared;
    uint64_t token, serial;
    uint64_t asked_us, told_us;
    uint64_t relied_until_us;
    uint64_t released_us; // When a release was acknowledged, or NEVER.
} Tenure;

void tenures_begin(void);
// Checks it against the earlier ones. The result lasts until the next simulation.
Tenure *tenure_add(Tenure granted);
// The server has answered a call that began at `asked_us`.
void tenure_extend(Tenure *tenure, uint64_t asked_us, uint64_t time_left_us);
void tenure_found(const Tenure *tenure, uint64_t asked_us, bool is_held);
// Once more, with the renewals since each grant.
void tenures_review(void);
