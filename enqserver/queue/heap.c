#include "enqserver/queue/heap.h"

static HeapNode **at(const Heap *heap, size_t place) {
    return (HeapNode **)heap->data + place - 1;
}

static size_t last_place(const Heap *heap) {
    return heap->len / sizeof(HeapNode *);
}

static bool precedes(const HeapNode *a, const HeapNode *b) {
    return a->key != b->key ? a->key < b->key : a->tie_break < b->tie_break;
}

static void put(Heap *heap, size_t place, HeapNode *node) {
    *at(heap, place) = node;
    node->place = place;
}

// Moves the hole at `place` to where the node belongs, and fills it.
static void settle(Heap *heap, size_t place, HeapNode *node) {
    for (; place > 1 && precedes(node, *at(heap, place / 2)); place /= 2)
        put(heap, place, *at(heap, place / 2));
    for (size_t child = place * 2; child <= last_place(heap); place = child, child *= 2) {
        if (child < last_place(heap) && precedes(*at(heap, child + 1), *at(heap, child)))
            child++;
        if (!precedes(*at(heap, child), node))
            break;
        put(heap, place, *at(heap, child));
    }
    put(heap, place, node);
}

void heap_add(Heap *heap, HeapNode *node) {
    buffer_append(heap, (void *)&node, sizeof node);
    settle(heap, last_place(heap), node);
}

void heap_remove(Heap *heap, HeapNode *node) {
    if (!node->place)
        return;
    HeapNode *last = *at(heap, last_place(heap));
    heap->len -= sizeof last;
    if (last != node)
        settle(heap, node->place, last);
    node->place = 0;
}
