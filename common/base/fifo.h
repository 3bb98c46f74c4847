// A queue of bytes, or of items of one size, that stays contiguous. A zeroed Fifo is empty.
#pragma once

#include "common/base/buffer.h"

typedef struct {
    Buffer buffer; // Append here.
    size_t head;
} Fifo;

static inline size_t fifo_len(const Fifo *fifo) {
    return fifo->buffer.len - fifo->head;
}

static inline void *fifo_at(const Fifo *fifo, size_t offset) {
    return fifo->buffer.data + fifo->head + offset;
}

static inline void fifo_drop(Fifo *fifo, size_t len) {
    fifo->head += len;
    // Moving only once half is dead keeps the cost per byte constant.
    if (fifo->head * 2 >= fifo->buffer.len) {
        buffer_consume(&fifo->buffer, fifo->head);
        fifo->head = 0;
    }
}

static inline void fifo_free(Fifo *fifo) {
    buffer_free(&fifo->buffer);
    fifo->head = 0;
}

static inline void fifo_shed_if_empty(Fifo *fifo, size_t capacity_max) {
    if (fifo_len(fifo) == 0 && fifo->buffer.capacity > capacity_max)
        fifo_free(fifo);
}
