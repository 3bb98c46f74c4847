// Allocation and assertions. Both abort on failure, in release builds too: the other copy of the
// table takes over, which is safer than going on from a state that nobody planned for.
#pragma once

#include <stddef.h>

#define ARRAY_COUNT(array) (sizeof(array) / sizeof((array)[0]))
#define MIN_OF(a, b) ((a) < (b) ? (a) : (b))
#define MAX_OF(a, b) ((a) > (b) ? (a) : (b))
#define REQUIRE(condition)                                                                         \
    (__builtin_expect(!!(condition), 1) ? (void)0 : require_failed(#condition, __FILE__, __LINE__))

_Noreturn void require_failed(const char *condition, const char *file, int line);

void *allocate_zeroed(size_t size);
void *reallocate(void *memory, size_t size);
// Resizes an array of `old_count` items; the new items are zero.
void *grow_zeroed(void *items, size_t old_count, size_t new_count, size_t item_size);
