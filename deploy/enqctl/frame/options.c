// The values of options and operands.
#include "common/base/duration.h"
#include "common/base/memory.h"
#include "deploy/enqctl/frame/output.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>

static const GivenOption *find_given(const Ctl *ctl, const char *name) {
    for (size_t i = ctl->given_count; i-- > 0;)
        if (strcmp(ctl->given[i].option->name, name) == 0)
            return &ctl->given[i];
    return NULL;
}

bool option_given(const Ctl *ctl, const char *name) {
    return find_given(ctl, name) != NULL;
}

const char *option_text(const Ctl *ctl, const char *name, const char *fallback) {
    const GivenOption *given = find_given(ctl, name);
    return given ? given->value : fallback;
}

uint64_t option_number(Ctl *ctl, const char *name, uint64_t fallback, uint64_t min, uint64_t max) {
    const char *text = option_text(ctl, name, NULL);
    return text ? parse_number(ctl, name, text, min, max) : fallback;
}

uint64_t option_duration_ms(Ctl *ctl, const char *name, uint64_t fallback_ms, uint64_t max_ms) {
    const char *text = option_text(ctl, name, NULL);
    return text ? parse_duration_ms(ctl, name, text, max_ms) : fallback_ms;
}

uint64_t parse_number(Ctl *ctl, const char *what, const char *text, uint64_t min, uint64_t max) {
    errno = 0;
    uint64_t number = strtoull(text, NULL, 10);
    if (!*text || text[strspn(text, "0123456789")] || errno || number < min || number > max)
        ctl_fail_usage(ctl, "%s must be a whole number from %" PRIu64 " to %" PRIu64 ", not '%s'",
                       what, min, max, text);
    return number;
}

uint64_t parse_duration_ms(Ctl *ctl, const char *what, const char *text, uint64_t max_ms) {
    double ms = 0;
    if (!duration_parse(text, "s", &ms))
        ctl_fail_usage(ctl,
                       "%s must be seconds, or a time in " DURATION_UNITS
                       " such as 90s, 15m or 1h30m, not '%s'",
                       what, text);
    if (ms > (double)max_ms || ms >= 0x1p63)
        ctl_fail_usage(ctl, "%s can be at most %" PRIu64 " seconds, not '%s'", what, max_ms / 1000,
                       text);
    return (uint64_t)(ms + 0.999);
}

const char *with_wildcards(const char *text, Arena *arena) {
    char *argument = arena_allocate(arena, strlen(text) * strlen(ENQ_WILDCARD) + 1);
    char *end = argument;
    for (; *text; text++) {
        if (*text == '@')
            end = stpcpy(end, ENQ_WILDCARD);
        else
            *end++ = *text;
    }
    *end = 0;
    return argument;
}

const char *parse_argument(Ctl *ctl, const char *text) {
    return option_given(ctl, "--generic") ? with_wildcards(text, &ctl->arena) : text;
}
