// A priority queue from which any member can be removed. A zeroed Heap or HeapNode is ready.
#pragma once

#include "common/base/buffer.h"

typedef struct {
    uint64_t key, tie_break; // The least comes first.
    size_t place;            // From 1; 0 while it is not in the heap.
} HeapNode;

typedef Buffer Heap;

void heap_add(Heap *heap, HeapNode *node);
// Does nothing if the node is not in the heap.
void heap_remove(Heap *heap, HeapNode *node);

// NULL if the heap is empty.
static inline HeapNode *heap_first(const Heap *heap) {
    return heap->len > 0 ? *(HeapNode **)heap->data : NULL;
}
