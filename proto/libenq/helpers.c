// What needs no client: names, owner ids and arguments.
#include "proto/libenq/library.h"

#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

enum {
    UTF8_CHARACTER_BYTES_MAX = 4
};

static const char *const result_names[] = {
    [ENQ_OK] = "ok",
    [ENQ_FOREIGN_LOCK] = "foreign_lock",
    [ENQ_OWN_LOCK] = "own_lock",
    [ENQ_NO_OPTIMISTIC_LOCK] = "no_optimistic_lock",
    [ENQ_OWNER_IN_USE] = "owner_in_use",
    [ENQ_QUEUED_AHEAD] = "queued_ahead",
    [ENQ_DEADLOCK] = "deadlock",
    [ENQ_CANCELLED] = "cancelled",
    [ENQ_QUARANTINED] = "quarantined",
    [ENQ_NOT_HELD] = "not_held",
    [ENQ_REFUSED] = "refused",
    [ENQ_NOT_PERMITTED] = "not_permitted",
    [ENQ_TABLE_FULL] = "table_full",
    [ENQ_QUOTA_EXCEEDED] = "quota_exceeded",
    [ENQ_COUNT_OVERFLOW] = "count_overflow",
    [ENQ_LIMIT_EXCEEDED] = "limit_exceeded",
    [ENQ_INVALID] = "invalid",
    [ENQ_UNSUPPORTED_VERSION] = "unsupported_version",
    [ENQ_SESSION_LOST] = "session_lost",
    [ENQ_NOT_SERVING] = "not_serving",
    [ENQ_UNREACHABLE] = "unreachable",
    [ENQ_OUTCOME_UNKNOWN] = "outcome_unknown",
    [ENQ_PENDING] = "pending",
};

const char *enq_version(void) {
    return ENQ_VERSION;
}

const char *enq_result_name(enq_result result) {
    const char *name = (size_t)result < ARRAY_COUNT(result_names) ? result_names[result] : NULL;
    return name ? name : "unknown";
}

void enq_make_owner(char owner[ENQ_OWNER_SIZE]) {
    uint32_t random[3];
    REQUIRE(getentropy(random, sizeof random) == 0);
    snprintf(owner, ENQ_OWNER_SIZE, "%08" PRIx32 "%08" PRIx32 "%08" PRIx32, random[0], random[1],
             random[2]);
}

// The server judges whether it is UTF-8.
static size_t character_count(const char *text) {
    size_t count = 0;
    for (; *text; text++)
        count += (*text & 0xC0) != 0x80;
    return count;
}

enq_result enq_make_argument(const enq_field *fields, size_t count,
                             char argument[ENQ_ARGUMENT_SIZE]) {
    char *end = argument;
    size_t characters_left = ARGUMENT_CHARS_MAX;
    *end = '\0';
    for (size_t i = 0; i < count; i++) {
        const char *value = fields[i].value ? fields[i].value : "";
        size_t width = fields[i].width, used = character_count(value);
        if (width > characters_left)
            return reply_because(ENQ_INVALID, "the fields are wider than %d characters in all",
                                 ARGUMENT_CHARS_MAX);
        if (used > width || strlen(value) > used * UTF8_CHARACTER_BYTES_MAX)
            return reply_because(ENQ_INVALID, "field %zu is longer than its %zu characters", i + 1,
                                 width);
        if (strstr(value, ENQ_WILDCARD))
            return reply_because(ENQ_INVALID, "field %zu contains U+FFFF, the wildcard", i + 1);
        characters_left -= width;
        end = stpcpy(end, value);
        for (; used < width; used++)
            end = stpcpy(end, fields[i].value ? " " : ENQ_WILDCARD);
    }
    return reply_plainly(ENQ_OK);
}
