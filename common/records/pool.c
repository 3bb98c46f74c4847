#include "common/records/pool.h"

#include "common/base/limits.h"
#include "common/base/memory.h"

#include <stdlib.h>

void pool_free(Pool *pool) {
    for (uint32_t page = 0; page < pool->page_end; page++)
        if (pool->pages[page])
            free(pool->pages[page]);
    free((void *)pool->pages);
    buffer_free(&pool->free_ids);
}

void pool_add_page(Pool *pool, uint32_t page) {
    if (page >= pool->page_capacity) {
        uint32_t capacity = MAX_OF(pool->page_capacity * 2, page + 1);
        pool->pages = grow_zeroed(pool->pages, pool->page_capacity, capacity, sizeof *pool->pages);
        pool->page_capacity = capacity;
    }
    pool->pages[page] = allocate_zeroed(POOL_PAGE_ITEMS * pool->item_size);
    pool->page_end = MAX_OF(pool->page_end, page + 1);
}

void pool_add_free_ids(Pool *pool) {
    while (pool_has(pool, pool->absent_from * POOL_PAGE_ITEMS))
        pool->absent_from++;
    uint32_t first = pool->absent_from * POOL_PAGE_ITEMS;
    REQUIRE(first < TABLE_ID_END);
    pool_add_page(pool, pool->absent_from);
    for (uint32_t id = first + POOL_PAGE_ITEMS - 1; id >= MAX_OF(first, 1); id--)
        pool_give(pool, id);
}
