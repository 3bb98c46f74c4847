#include "common/base/buffer.h"

#include "common/base/limits.h"
#include "common/base/memory.h"

#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
    FIRST_CAPACITY = 128,
    IDLE_CAPACITY_MAX = 1 * MIB,
};

void buffer_grow(Buffer *buffer, size_t extra) {
    size_t doubled = MAX_OF(buffer->capacity * 2, FIRST_CAPACITY);
    buffer->capacity = MAX_OF(doubled, buffer->len + extra);
    buffer->data = reallocate(buffer->data, buffer->capacity);
}

void buffer_free(Buffer *buffer) {
    free(buffer->data);
    *buffer = (Buffer){0};
}

void buffer_give_back(Buffer *buffer) {
    size_t page = (size_t)getpagesize(), skipped = -(uintptr_t)buffer->data % page;
    if (buffer->capacity >= skipped + page)
        madvise(buffer->data + skipped, (buffer->capacity - skipped) / page * page, MADV_DONTNEED);
    buffer_free(buffer);
}

void buffer_consume(Buffer *buffer, size_t count) {
    REQUIRE(count <= buffer->len);
    buffer->len -= count;
    if (buffer->len > 0)
        memmove(buffer->data, buffer->data + count, buffer->len);
    else if (buffer->capacity > IDLE_CAPACITY_MAX)
        buffer_free(buffer);
}
