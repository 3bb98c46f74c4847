// True time, what is due in it, and the record of what happened.
#pragma once

#include "common/base/buffer.h"
#include "common/base/instant.h"

#include <stdio.h>

#define MS US_PER_MS

typedef void Action(void *subject);

typedef struct {
    uint64_t now_us;
    FILE *trace;          // Or NULL.
    uint64_t fingerprint; // Of everything sent, and when.
    char violation[512];  // The first one, or "".
} Timeline;

extern Timeline timeline;

void timeline_begin(FILE *trace);
void timeline_end(void);

void after(uint64_t delay_us, Action *action, void *subject);
// When the next action is due, or NEVER.
uint64_t timeline_next_us(void);
void timeline_run_next(void);

void timeline_absorb(uint64_t value);

// The arguments are evaluated only when tracing, so they must not draw random numbers.
#define TRACE(who, ...) (timeline.trace ? trace_line(who, __VA_ARGS__) : (void)0)
__attribute__((format(printf, 2, 3))) void trace_line(const char *who, const char *format, ...);
// Only when tracing: shows the fields that are set.
void trace_frame(const char *who, const char *sender, const ProtobufCMessageDescriptor *type,
                 Bytes payload);

// Ends the run as a failure.
__attribute__((format(printf, 1, 2))) void violation(const char *format, ...);

static inline bool has_failed(void) {
    return timeline.violation[0] != '\0';
}
