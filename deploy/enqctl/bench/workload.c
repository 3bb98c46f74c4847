#include "deploy/enqctl/bench/workload.h"

#include "common/base/memory.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#define SCATTERED "????????????????????"
#define OWNER_PREFIX "bench-"
#define GOLDEN_RATIO UINT64_C(0x9e3779b97f4a7c15)
#define TENS(t) t "0" t "1" t "2" t "3" t "4" t "5" t "6" t "7" t "8" t "9"

enum {
    STREAM_SHIFT = 40
};

const char *workload_pattern(const char *keys) {
    return strcmp(keys, "scattered") == 0   ? SCATTERED
           : strcmp(keys, "prefixed") == 0  ? "100DE010001202700000" SCATTERED
           : strcmp(keys, "ascending") == 0 ? "%%%%%%%%%%%%%############"
                                            : NULL;
}

static Span first_run(const char *text, const char *character) {
    size_t start = strcspn(text, character);
    return (Span){start, strspn(text + start, character)};
}

bool workload_allows_generic(const char *pattern) {
    Span run = first_run(pattern, "?");
    return run.length >= UNIQUE_DIGITS && pattern[run.start + run.length] == '\0';
}

// SplitMix64's finalizer, which maps no two numbers to the same one.
static uint64_t scatter(uint64_t number) {
    number = (number ^ number >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
    number = (number ^ number >> 27) * UINT64_C(0x94d049bb133111eb);
    return number ^ number >> 31;
}

// The lowest digits come first, because the highest are not evenly spread.
static void write_digits(char *out, size_t count, uint64_t number) {
    static const char pairs[] = TENS("0") TENS("1") TENS("2") TENS("3") TENS("4") TENS("5")
        TENS("6") TENS("7") TENS("8") TENS("9");
    for (; count >= 2; count -= 2, out += 2, number /= 100)
        memcpy(out, pairs + 2 * (number % 100), 2);
    if (count > 0)
        *out = (char)('0' + number % 10);
}

static void write_scattered(Key *key) {
    uint64_t number = key->serial;
    for (size_t done = 0; done < key->scattered.length; done += UNIQUE_DIGITS) {
        number = scatter(number);
        write_digits(key->text + key->scattered.start + done,
                     MIN_OF(key->scattered.length - done, UNIQUE_DIGITS), number);
    }
    if (key->generic_every == 0)
        return;
    key->text[key->length] = '\0';
    if (key->serial % key->generic_every != 0)
        return;
    char *end = key->text + key->length - TRAILING_WILDCARDS;
    for (size_t i = 0; i < TRAILING_WILDCARDS; i++)
        end = stpcpy(end, ENQ_WILDCARD);
}

void key_start(Key *key, const Workload *workload, uint32_t stream) {
    *key = (Key){
        .serial = scatter(workload->seed + GOLDEN_RATIO) + ((uint64_t)stream << STREAM_SHIFT),
        .generic_every = workload->generic_every,
        .length = strlen(workload->pattern),
        .counted = first_run(workload->pattern, "#"),
        .scattered = first_run(workload->pattern, "?"),
    };
    memcpy(key->text, workload->pattern, key->length);
    char identity[24];
    int unused =
        snprintf(identity, sizeof identity, "%08" PRIx32 "%05" PRIu32, workload->seed, stream);
    for (size_t at = key->length; at-- > 0;)
        if (key->text[at] == '%')
            key->text[at] = unused > 0 ? identity[--unused] : '0';
    memset(key->text + key->counted.start, '0', key->counted.length);
    write_scattered(key);
}

void key_advance(Key *key) {
    key->serial++;
    write_scattered(key);
    char *digits = key->text + key->counted.start;
    for (size_t at = key->counted.length; at-- > 0 && digits[at]++ == '9';)
        digits[at] = '0';
}

void owner_write(char owner[OWNER_CHARS], uint64_t serial) {
    size_t prefix = sizeof OWNER_PREFIX - 1;
    memcpy(owner, OWNER_PREFIX, prefix);
    write_digits(owner + prefix, OWNER_CHARS - prefix, scatter(~serial));
}
