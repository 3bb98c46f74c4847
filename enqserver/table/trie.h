// Sorted sets of the items of a Pool, each of which starts with a Key.
//
// A node exists only where keys differ, and branches on that one digit; what it skips is checked at
// the leaf. Nothing is ever rehashed or rebalanced, and the shape follows from the keys alone.
#pragma once

#include "enqserver/table/query.h"

// Nothing (0), an item's id with TRIE_LEAF, or a node. A set is a TrieRef to its root.
typedef uint32_t TrieRef;
#define TRIE_LEAF ((TrieRef)1 << 31)

enum {
    TRIE_UNIT_BYTES = 16,
    TRIE_NODE_UNITS_MAX = 5,
    TRIE_PREFETCH_KEYS = 32,
};

typedef struct {
    uint16_t position;
    uint16_t digits; // A bit for each child.
    TrieRef children[];
} TrieNode;

// The nodes of any number of sets.
typedef struct {
    const Pool *items;
    Pool units;
    uint32_t next_unit;
    TrieRef spare_nodes[TRIE_NODE_UNITS_MAX + 1]; // By their size in units.
} Trie;

void trie_init(Trie *trie, const Pool *items, Slabs *slabs);
void trie_free(Trie *trie);

// False if the key was there already, and nothing was inserted.
bool trie_insert(Trie *trie, TrieRef *root, const Probe *probe, uint32_t id);
void trie_remove(Trie *trie, TrieRef *root, const Probe *probe);

// Brings the way to each key into the cache. Side by side, their waits for memory overlap.
void trie_prefetch(const Trie *trie, TrieRef *roots, const Key *const *keys, size_t count);

// In a search for the oldest, items that share an argument and a mode cost nothing after the first
// accepted one.
void trie_search(const Trie *trie, TrieRef root, Match match, Query *query);

static inline TrieNode *trie_node(const Trie *trie, TrieRef ref) {
    uint8_t *page = trie->units.pages[ref / POOL_PAGE_ITEMS];
    return (TrieNode *)(page + (size_t)(ref % POOL_PAGE_ITEMS) * TRIE_UNIT_BYTES);
}

static inline const Key *trie_key(const Trie *trie, TrieRef leaf) {
    return pool_item(trie->items, leaf & ~TRIE_LEAF);
}

// How many of the node's children come before the digit with this bit. Counted by hand, because
// x86-64's base instruction set makes a call of __builtin_popcount.
static inline unsigned trie_rank(const TrieNode *node, unsigned bit) {
    unsigned bits = node->digits & (bit - 1);
    bits -= bits >> 1 & 0x5555;
    bits = (bits & 0x3333) + (bits >> 2 & 0x3333);
    return bits * 0x1111 >> 12 & 0xF;
}

static inline TrieRef trie_first_leaf(const Trie *trie, TrieRef ref) {
    while (!(ref & TRIE_LEAF))
        ref = trie_node(trie, ref)->children[0];
    return ref;
}
