// Small allocations of any size. A few freed ones of each size are kept, so the steady state does
// not call malloc, and the rest go back, so memory follows the sizes that are in use.
#pragma once

#include <stddef.h>

enum {
    BLOB_STEP_BYTES = 16,
    BLOB_CLASSES = 64,
};

typedef struct SpareBlob SpareBlob;

// A zeroed Blobs is ready.
typedef struct {
    SpareBlob *spares[BLOB_CLASSES];
    size_t spare_bytes[BLOB_CLASSES];
} Blobs;

void blobs_free(Blobs *blobs);

// Never NULL, even for 0 bytes.
void *blob_take(Blobs *blobs, size_t size);
void blob_give(Blobs *blobs, void *blob, size_t size);
void *blob_resize(Blobs *blobs, void *blob, size_t old_size, size_t new_size);

// The memory that a blob takes, malloc's own word included.
static inline size_t blob_cost(size_t size) {
    size_t steps = (size + 8 + BLOB_STEP_BYTES - 1) / BLOB_STEP_BYTES;
    return (steps < 2 ? 2 : steps) * BLOB_STEP_BYTES;
}
