#include "common/records/slabs.h"

#include "common/base/limits.h"
#include "common/base/memory.h"

#include <stdlib.h>
#include <sys/mman.h>

enum {
    CACHE_LINE_BYTES = 64,
    HUGE_PAGE_BYTES = 2 * MIB,
    PREPARED_FROM_BYTES = 64 * HUGE_PAGE_BYTES, // From here on, one page too many is no waste.
};

static void *note(Buffer *list, void *memory) {
    buffer_append(list, (void *)&memory, sizeof memory);
    return memory;
}

// mmap cannot be asked for an alignment, so it maps twice the size and trims that.
static uint8_t *map_huge_page(void) {
    uint8_t *mapped = mmap(NULL, 2 * (size_t)HUGE_PAGE_BYTES, PROT_READ | PROT_WRITE,
                           MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    REQUIRE(mapped != MAP_FAILED);
    size_t before = HUGE_PAGE_BYTES - (uintptr_t)mapped % HUGE_PAGE_BYTES;
    munmap(mapped, before);
    if (before < HUGE_PAGE_BYTES)
        munmap(mapped + before + HUGE_PAGE_BYTES, HUGE_PAGE_BYTES - before);
    madvise(mapped + before, HUGE_PAGE_BYTES, MADV_HUGEPAGE); // Only advice: it may be refused.
    return mapped + before;
}

static void *touch(void *page) {
    return memset(page, 0, HUGE_PAGE_BYTES);
}

static uint8_t *take_prepared(Slabs *slabs) {
    uint8_t *page = slabs->prepared;
    if (page)
        pthread_join(slabs->preparer, NULL);
    slabs->prepared = NULL;
    return page;
}

// The first touch of a huge page can take many milliseconds: the kernel may have to compact memory,
// and a hypervisor to find it. So another thread touches the next page in advance.
static uint8_t *next_huge_page(Slabs *slabs) {
    uint8_t *page = take_prepared(slabs);
    if (slabs->taken >= PREPARED_FROM_BYTES) {
        slabs->prepared = note(&slabs->huge, map_huge_page());
        REQUIRE(pthread_create(&slabs->preparer, NULL, touch, slabs->prepared) == 0);
    }
    return page ? page : note(&slabs->huge, map_huge_page());
}

void *slabs_take(Slabs *slabs, size_t size) {
    slabs->taken += size;
    if (slabs->taken <= HUGE_PAGE_BYTES) {
        void *memory = aligned_alloc(CACHE_LINE_BYTES, size);
        REQUIRE(memory != NULL);
        return note(&slabs->small, memset(memory, 0, size));
    }
    if (size > slabs->left) {
        slabs->next = next_huge_page(slabs);
        slabs->left = HUGE_PAGE_BYTES;
    }
    slabs->next += size;
    slabs->left -= size;
    return slabs->next - size;
}

void slabs_free(Slabs *slabs) {
    take_prepared(slabs);
    for (size_t i = 0; i < slabs->small.len / sizeof(void *); i++)
        free(((void **)slabs->small.data)[i]);
    for (size_t i = 0; i < slabs->huge.len / sizeof(void *); i++)
        munmap(((void **)slabs->huge.data)[i], HUGE_PAGE_BYTES);
    buffer_free(&slabs->small);
    buffer_free(&slabs->huge);
}
