#include "common/base/memory.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

void require_failed(const char *condition, const char *file, int line) {
    fprintf(stderr, "%s:%d: assertion failed: %s\n", file, line, condition);
    abort();
}

void *allocate_zeroed(size_t size) {
    void *allocated = calloc(1, MAX_OF(size, 1));
    REQUIRE(allocated != NULL);
    return allocated;
}

void *reallocate(void *memory, size_t size) {
    void *allocated = realloc(memory, MAX_OF(size, 1));
    REQUIRE(allocated != NULL);
    return allocated;
}

void *grow_zeroed(void *items, size_t old_count, size_t new_count, size_t item_size) {
    char *grown = reallocate(items, new_count * item_size);
    memset(grown + old_count * item_size, 0, (new_count - old_count) * item_size);
    return grown;
}
