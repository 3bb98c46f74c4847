#include "common/table/pool.h"

#include "common/base/limits.h"
#include "common/base/memory.h"

#include <stdlib.h>
#include <sys/mman.h>

enum {
    HUGE_PAGE_BYTES = 2 * MIB,
    HUGE_SLAB_BYTES = 4 * HUGE_PAGE_BYTES,
};

void pool_free(Pool *pool) {
    for (size_t i = 0; i < pool->slabs.len / sizeof(void *); i++)
        free(((void **)pool->slabs.data)[i]);
    buffer_free(&pool->slabs);
    free((void *)pool->pages);
    buffer_free(&pool->free_ids);
}

// A large pool asks for huge pages: at random addresses, misses in the TLB would cost the most.
static void add_slab(Pool *pool, size_t page_bytes) {
    bool huge = pool->bytes >= HUGE_PAGE_BYTES;
    pool->slab_left = huge ? HUGE_SLAB_BYTES : page_bytes;
    pool->slab_next = huge ? aligned_alloc(HUGE_PAGE_BYTES, HUGE_SLAB_BYTES) : malloc(page_bytes);
    REQUIRE(pool->slab_next != NULL);
    if (huge)
        madvise(pool->slab_next, HUGE_SLAB_BYTES, MADV_HUGEPAGE);
    buffer_append(&pool->slabs, (void *)&pool->slab_next, sizeof pool->slab_next);
}

static void *cut_page(Pool *pool) {
    size_t page_bytes = POOL_PAGE_ITEMS * pool->item_size;
    if (pool->slab_left < page_bytes)
        add_slab(pool, page_bytes);
    void *page = memset(pool->slab_next, 0, page_bytes);
    pool->slab_next += page_bytes;
    pool->slab_left -= page_bytes;
    pool->bytes += page_bytes;
    return page;
}

void pool_add_page(Pool *pool, uint32_t page) {
    if (page >= pool->page_capacity) {
        uint32_t capacity = MAX_OF(pool->page_capacity * 2, page + 1);
        pool->pages = grow_zeroed(pool->pages, pool->page_capacity, capacity, sizeof *pool->pages);
        pool->page_capacity = capacity;
    }
    pool->pages[page] = cut_page(pool);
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
