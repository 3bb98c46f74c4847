#include "common/base/arena.h"

#include "common/base/limits.h"
#include "common/base/memory.h"

#include <stdio.h>
#include <stdlib.h>

enum {
    FIRST_BLOCK_BYTES = 2 * KIB,
    KEPT_BLOCK_BYTES_MAX = 1 * MIB,
};

struct ArenaBlock {
    ArenaBlock *older;
    size_t size;
    uint8_t bytes[];
};

void arena_add_block(Arena *arena, size_t size) {
    size = MAX_OF(size, MAX_OF(arena->total, FIRST_BLOCK_BYTES));
    ArenaBlock *block = reallocate(NULL, sizeof *block + size);
    *block = (ArenaBlock){.older = arena->blocks, .size = size};
    *arena = (Arena){block, block->bytes, size, arena->total + size};
}

Bytes arena_copy(Arena *arena, Bytes bytes) {
    if (bytes.len == 0)
        return bytes_of(NULL, 0);
    return bytes_of(memcpy(arena_allocate(arena, bytes.len), bytes.data, bytes.len), bytes.len);
}

static void free_blocks(ArenaBlock *block) {
    while (block) {
        ArenaBlock *older = block->older;
        free(block);
        block = older;
    }
}

char *arena_vformat(Arena *arena, const char *format, va_list arguments) {
    char *text = NULL;
    int length = vasprintf(&text, format, arguments);
    REQUIRE(length >= 0);
    char *kept = (char *)arena_copy(arena, bytes_of(text, (size_t)length + 1)).data;
    free(text);
    return kept;
}

char *arena_format(Arena *arena, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    char *kept = arena_vformat(arena, format, arguments);
    va_end(arguments);
    return kept;
}

void arena_reset(Arena *arena) {
    ArenaBlock *newest = arena->blocks;
    if (!newest || newest->size > KEPT_BLOCK_BYTES_MAX) {
        arena_free(arena);
        return;
    }
    free_blocks(newest->older);
    newest->older = NULL;
    *arena = (Arena){newest, newest->bytes, newest->size, newest->size};
}

void arena_free(Arena *arena) {
    free_blocks(arena->blocks);
    *arena = (Arena){0};
}
