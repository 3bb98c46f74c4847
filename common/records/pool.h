// An array addressed by id that grows a page at a time, so growth copies nothing, an item never
// moves, and a stray id costs one page. New items are zero.
#pragma once

#include "common/base/buffer.h"

enum {
    POOL_PAGE_ITEMS = 256
};

// A Buffer used as a list of ids.
typedef Buffer IdList;

static inline void ids_push(IdList *list, uint32_t id) {
    buffer_append(list, &id, sizeof id);
}

static inline size_t ids_count(const IdList *list) {
    return list->len / sizeof(uint32_t);
}

static inline uint32_t ids_at(const IdList *list, size_t index) {
    return ((const uint32_t *)list->data)[index];
}

static inline uint32_t ids_pop(IdList *list) {
    list->len -= sizeof(uint32_t);
    return ids_at(list, ids_count(list));
}

// Ready once `item_size` is set.
typedef struct {
    void **pages; // Some may be absent.
    uint32_t page_end, page_capacity;
    uint32_t absent_from; // No page below this one is absent.
    size_t item_size;
    IdList free_ids;
} Pool;

// For an id whose page exists.
#define POOL_AT(pool, Type, id)                                                                    \
    ((Type *)(pool)->pages[(id) / POOL_PAGE_ITEMS] + (id) % POOL_PAGE_ITEMS)

void pool_free(Pool *pool);
void pool_add_page(Pool *pool, uint32_t page);
void pool_add_free_ids(Pool *pool);

static inline uint32_t pool_end(const Pool *pool) {
    return pool->page_end * POOL_PAGE_ITEMS;
}

static inline bool pool_has(const Pool *pool, uint32_t id) {
    return id / POOL_PAGE_ITEMS < pool->page_end && pool->pages[id / POOL_PAGE_ITEMS];
}

// The item, whose page is added if it is absent.
static inline void *pool_reach(Pool *pool, uint32_t id) {
    if (!pool_has(pool, id))
        pool_add_page(pool, id / POOL_PAGE_ITEMS);
    return (uint8_t *)pool->pages[id / POOL_PAGE_ITEMS] + id % POOL_PAGE_ITEMS * pool->item_size;
}

// The first id from `id` on whose page exists; at least pool_end if there is none.
static inline uint32_t pool_next(const Pool *pool, uint32_t id) {
    while (id < pool_end(pool) && !pool->pages[id / POOL_PAGE_ITEMS])
        id = (id / POOL_PAGE_ITEMS + 1) * POOL_PAGE_ITEMS;
    return id;
}

#define POOL_EACH(pool, id)                                                                        \
    for (uint32_t id = pool_next(pool, 1); (id) < pool_end(pool); (id) = pool_next(pool, (id) + 1))

// An id that was given back, or one of a new page. Never 0.
static inline uint32_t pool_take(Pool *pool) {
    if (pool->free_ids.len == 0)
        pool_add_free_ids(pool);
    return ids_pop(&pool->free_ids);
}

static inline void pool_give(Pool *pool, uint32_t id) {
    ids_push(&pool->free_ids, id);
}
