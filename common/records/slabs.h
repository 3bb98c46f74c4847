// Memory for the pages of pools, which is given back all at once. Past the first megabytes it comes
// in huge pages, since a lock's few accesses would otherwise each miss the TLB.
#pragma once

#include "common/base/buffer.h"

// A zeroed Slabs is ready.
#include <pthread.h>

typedef struct {
    Buffer small, huge; // Pointers to what was allocated.
    uint8_t *next;
    size_t left;
    size_t taken;
    uint8_t *prepared; // The next huge page, or NULL.
    pthread_t preparer;
} Slabs;

// Zeroed, and aligned to a cache line. `size` is a multiple of that, and far below a huge page.
void *slabs_take(Slabs *slabs, size_t size);
void slabs_free(Slabs *slabs);
