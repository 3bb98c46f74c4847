#include "common/records/blobs.h"

#include "common/base/limits.h"
#include "common/base/memory.h"

#include <stdlib.h>
#include <string.h>

enum {
    SPARE_BYTES_PER_CLASS = 128 * KIB
};

struct SpareBlob {
    SpareBlob *next;
};

static size_t class_of(size_t size) {
    return blob_cost(size) / BLOB_STEP_BYTES;
}

static size_t usable_bytes(size_t size) {
    return blob_cost(size) - 8;
}

void blobs_free(Blobs *blobs) {
    for (size_t size_class = 0; size_class < BLOB_CLASSES; size_class++) {
        for (SpareBlob *spare = blobs->spares[size_class], *next; spare; spare = next) {
            next = spare->next;
            free(spare);
        }
    }
}

void *blob_take(Blobs *blobs, size_t size) {
    size_t size_class = class_of(size);
    if (size_class >= BLOB_CLASSES || !blobs->spares[size_class])
        return reallocate(NULL, usable_bytes(size));
    SpareBlob *spare = blobs->spares[size_class];
    blobs->spares[size_class] = spare->next;
    blobs->spare_bytes[size_class] -= blob_cost(size);
    return spare;
}

void blob_give(Blobs *blobs, void *blob, size_t size) {
    size_t size_class = class_of(size);
    if (size_class >= BLOB_CLASSES || blobs->spare_bytes[size_class] >= SPARE_BYTES_PER_CLASS) {
        free(blob);
        return;
    }
    SpareBlob *spare = blob;
    spare->next = blobs->spares[size_class];
    blobs->spares[size_class] = spare;
    blobs->spare_bytes[size_class] += blob_cost(size);
}

void *blob_resize(Blobs *blobs, void *blob, size_t old_size, size_t new_size) {
    if (class_of(new_size) >= BLOB_CLASSES)
        return reallocate(blob, usable_bytes(new_size));
    void *resized = memcpy(blob_take(blobs, new_size), blob, MIN_OF(old_size, new_size));
    blob_give(blobs, blob, old_size);
    return resized;
}
