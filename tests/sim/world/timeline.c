#include "tests/sim/world/timeline.h"

#include "common/base/memory.h"

#include <stdarg.h>
#include <stdlib.h>

typedef struct {
    uint64_t at_us;
    Action *action;
    void *subject;
} Appointment;

Timeline timeline;

// Sorted, with the next one last. Most new ones are due soon, so few others have to move.
static Appointment *agenda;
static size_t agenda_count, agenda_capacity;

void timeline_begin(FILE *trace) {
    timeline = (Timeline){.trace = trace};
}

void timeline_end(void) {
    free(agenda);
    agenda = NULL;
    agenda_count = agenda_capacity = 0;
}

void after(uint64_t delay_us, Action *action, void *subject) {
    if (agenda_count == agenda_capacity) {
        agenda_capacity = 2 * agenda_capacity + 64;
        agenda = reallocate(agenda, agenda_capacity * sizeof *agenda);
    }
    uint64_t at_us = timeline.now_us + delay_us;
    size_t place = agenda_count++;
    for (; place > 0 && agenda[place - 1].at_us <= at_us; place--)
        agenda[place] = agenda[place - 1];
    agenda[place] = (Appointment){at_us, action, subject};
}

uint64_t timeline_next_us(void) {
    return agenda_count > 0 ? agenda[agenda_count - 1].at_us : NEVER;
}

void timeline_run_next(void) {
    Appointment next = agenda[--agenda_count];
    timeline.now_us = next.at_us;
    next.action(next.subject);
}

void timeline_absorb(uint64_t value) {
    timeline.fingerprint = (timeline.fingerprint ^ value ^ timeline.now_us) * 0x100000001b3;
}

void violation(const char *format, ...) {
    if (has_failed())
        return;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(timeline.violation, sizeof timeline.violation, format, arguments);
    va_end(arguments);
    TRACE("checker", "VIOLATION: %s", timeline.violation);
}
