// Scratch memory that is given back all at once. A zeroed Arena is ready.
#pragma once

#include "common/base/buffer.h"

#include <stdarg.h>

typedef struct ArenaBlock ArenaBlock;

typedef struct {
    ArenaBlock *blocks;
    uint8_t *next;
    size_t left;
    size_t total; // Bytes in all blocks.
} Arena;

void arena_add_block(Arena *arena, size_t size);

// Not zeroed.
static inline void *arena_allocate(Arena *arena, size_t size) {
    size = (size + 8) & ~(size_t)7;
    if (size > arena->left)
        arena_add_block(arena, size);
    void *allocated = arena->next;
    arena->next += size;
    arena->left -= size;
    return allocated;
}

Bytes arena_copy(Arena *arena, Bytes bytes);
__attribute__((format(printf, 2, 3))) char *arena_format(Arena *arena, const char *format, ...);
__attribute__((format(printf, 2, 0))) char *arena_vformat(Arena *arena, const char *format,
                                                          va_list arguments);
// Keeps one block of ordinary size, so the steady state allocates nothing.
void arena_reset(Arena *arena);
void arena_free(Arena *arena);
