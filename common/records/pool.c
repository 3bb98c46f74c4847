#include "common/records/pool.h"

#include "common/base/limits.h"
#include "common/base/memory.h"

#include <stdlib.h>

void pool_free(Pool *pool) {
    free((void *)pool->pages);
    free(pool->uses);
    buffer_free(&pool->open_pages);
}

void pool_add_page(Pool *pool, uint32_t page) {
    if (page >= pool->page_capacity) {
        uint32_t capacity = MAX_OF(pool->page_capacity * 2, page + 1);
        pool->pages = grow_zeroed(pool->pages, pool->page_capacity, capacity, sizeof *pool->pages);
        pool->uses = grow_zeroed(pool->uses, pool->page_capacity, capacity, sizeof *pool->uses);
        pool->page_capacity = capacity;
    }
    pool->pages[page] = slabs_take(pool->slabs, POOL_PAGE_ITEMS * pool->item_size);
    pool->page_end = MAX_OF(pool->page_end, page + 1);
    pool->uses[page] = (PageUse){.taken = {page == 0}, .is_listed = true};
    ids_push(&pool->open_pages, page);
}

static void add_first_absent_page(Pool *pool) {
    while (pool_has(pool, pool->absent_from * POOL_PAGE_ITEMS))
        pool->absent_from++;
    REQUIRE(pool->absent_from * POOL_PAGE_ITEMS < TABLE_ID_END);
    pool_add_page(pool, pool->absent_from);
}

uint32_t pool_take(Pool *pool) {
    for (;;) {
        if (pool->open_pages.len == 0)
            add_first_absent_page(pool);
        uint32_t page = ids_at(&pool->open_pages, ids_count(&pool->open_pages) - 1);
        PageUse *use = &pool->uses[page];
        for (unsigned word = 0; word < ARRAY_COUNT(use->taken); word++) {
            uint64_t taken = use->taken[word];
            if (taken != UINT64_MAX) {
                use->taken[word] = taken | (taken + 1);
                return page * POOL_PAGE_ITEMS + word * 64 + __builtin_ctzll(~taken);
            }
        }
        use->is_listed = false;
        ids_pop(&pool->open_pages);
    }
}
