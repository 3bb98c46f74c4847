// An array addressed by id that grows a page at a time, so growth copies nothing, an item never
// moves, and a stray id costs one page. New items are zero.
#pragma once

#include "common/records/slabs.h"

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

// Which ids of a page are taken.
typedef struct {
    uint64_t taken[POOL_PAGE_ITEMS / 64];
    bool is_listed; // In Pool.open_pages.
} PageUse;

typedef struct {
    void **pages; // Some may be absent.
    uint32_t page_end, page_capacity;
    uint32_t absent_from; // No page below this one is absent.
    size_t item_size;
    Slabs *slabs;
    PageUse *uses;
    IdList open_pages; // Every page that has a free id, and perhaps others.
} Pool;

// Its pages last as long as `slabs`.
static inline Pool pool_of(size_t item_size, Slabs *slabs) {
    return (Pool){.item_size = item_size, .slabs = slabs};
}

// For an id whose page exists.
#define POOL_AT(pool, Type, id)                                                                    \
    ((Type *)(pool)->pages[(id) / POOL_PAGE_ITEMS] + (id) % POOL_PAGE_ITEMS)

void pool_free(Pool *pool);
void pool_add_page(Pool *pool, uint32_t page);

static inline uint32_t pool_end(const Pool *pool) {
    return pool->page_end * POOL_PAGE_ITEMS;
}

static inline bool pool_has(const Pool *pool, uint32_t id) {
    return id / POOL_PAGE_ITEMS < pool->page_end && pool->pages[id / POOL_PAGE_ITEMS];
}

// For an id whose page exists.
static inline void *pool_item(const Pool *pool, uint32_t id) {
    return (uint8_t *)pool->pages[id / POOL_PAGE_ITEMS] + id % POOL_PAGE_ITEMS * pool->item_size;
}

// The item, whose page is added if it is absent.
static inline void *pool_reach(Pool *pool, uint32_t id) {
    if (!pool_has(pool, id))
        pool_add_page(pool, id / POOL_PAGE_ITEMS);
    return pool_item(pool, id);
}

// The first id from `id` on whose page exists; at least pool_end if there is none.
static inline uint32_t pool_next(const Pool *pool, uint32_t id) {
    while (id < pool_end(pool) && !pool->pages[id / POOL_PAGE_ITEMS])
        id = (id / POOL_PAGE_ITEMS + 1) * POOL_PAGE_ITEMS;
    return id;
}

#define POOL_EACH(pool, id)                                                                        \
    for (uint32_t id = pool_next(pool, 1); (id) < pool_end(pool); (id) = pool_next(pool, (id) + 1))

// Takes a free id, near those that were given back last. Never 0.
uint32_t pool_take(Pool *pool);

// Takes this very id, if it is not taken yet, and returns its item.
static inline void *pool_claim(Pool *pool, uint32_t id) {
    void *item = pool_reach(pool, id);
    pool->uses[id / POOL_PAGE_ITEMS].taken[id % POOL_PAGE_ITEMS / 64] |= (uint64_t)1 << id % 64;
    return item;
}

static inline void pool_give(Pool *pool, uint32_t id) {
    PageUse *use = &pool->uses[id / POOL_PAGE_ITEMS];
    use->taken[id % POOL_PAGE_ITEMS / 64] &= ~((uint64_t)1 << id % 64);
    if (!use->is_listed)
        ids_push(&pool->open_pages, id / POOL_PAGE_ITEMS);
    use->is_listed = true;
}
