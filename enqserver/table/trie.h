// Sorted sets of the items of a Pool, each of which starts with a Key.
//
// A node exists only where keys differ, and branches on that one digit; what it skips is checked at
// the leaf. Nothing is ever rehashed or rebalanced, and the shape follows from the keys alone.
#pragma once

#include "common/records/pool.h"
#include "enqserver/table/probe.h"

// Nothing (0), an item's id with TRIE_LEAF, or a node. A set is a TrieRef to its root.
typedef uint32_t TrieRef;
#define TRIE_LEAF ((TrieRef)1 << 31)

enum {
    TRIE_UNIT_BYTES = 16,
    TRIE_NODE_UNITS_MAX = 5,
    TRIE_PATH_STEPS_MAX = 24,
    TRIE_PREFETCH_KEYS = 32,
};

typedef struct {
    uint16_t position;
    uint16_t digits; // A bit for each child.
    TrieRef children[];
} TrieNode;

// The way to the latest key, as far as only ASCII is involved. The next key is often the same or
// a neighbour, and checking the steps is much quicker than taking them.
typedef struct {
    unsigned depth;
    TrieRef *links[TRIE_PATH_STEPS_MAX + 1]; // The root, then where each step led.
    uint16_t positions[TRIE_PATH_STEPS_MAX];
    uint8_t characters[TRIE_PATH_STEPS_MAX]; // Which one each position is in,
    uint8_t bytes[TRIE_PATH_STEPS_MAX];      // and what the key has there.
} TriePath;

// The nodes of any number of sets.
typedef struct {
    const Pool *items;
    Pool units;
    TriePath path;
    uint32_t next_unit;
    TrieRef spare_nodes[TRIE_NODE_UNITS_MAX + 1]; // By their size in units.
    uint64_t work;                                // What all searches have cost, in scanned items.
} Trie;

void trie_init(Trie *trie, const Pool *items);
void trie_free(Trie *trie);

// A root must not move while its set has keys.
// Both return the position up to which the key agrees with its nearest neighbour, or 0 if it has
// none. END_POSITION means that the key was there already, and nothing was inserted.
unsigned trie_insert(Trie *trie, TrieRef *root, const Probe *probe, uint32_t id);
unsigned trie_remove(Trie *trie, TrieRef *root, const Probe *probe);

// Brings the way to each key into the cache. Side by side, their waits for memory overlap.
void trie_prefetch(const Trie *trie, TrieRef *roots, const Key *const *keys, size_t count);

typedef enum {
    MATCH_SAME_ARGUMENT,
    // Only for a set of all the items with that name, because it may scan the pool instead.
    MATCH_OVERLAP,
} Match;

typedef struct {
    const Probe *probe; // Its name and argument.
    Match match;
    unsigned modes;                                        // A bit for each.
    bool (*accept)(const void *context, const void *item); // NULL accepts all.
    const void *context;
    bool any_matched; // Set if an item matched, accepted or not.
} Query;

// The accepted item with the lowest order, or 0. Items that share an argument and a mode cost
// nothing after the first accepted one.
uint32_t trie_oldest(Trie *trie, TrieRef *root, Query *query);
// Replaces the list with all the accepted items.
void trie_collect(Trie *trie, TrieRef *root, Query *query, IdList *ids);

static inline TrieNode *trie_node(const Trie *trie, TrieRef ref) {
    uint8_t *page = trie->units.pages[ref / POOL_PAGE_ITEMS];
    return (TrieNode *)(page + (size_t)(ref % POOL_PAGE_ITEMS) * TRIE_UNIT_BYTES);
}

static inline const Key *trie_key(const Trie *trie, TrieRef leaf) {
    uint32_t id = leaf & ~TRIE_LEAF;
    const uint8_t *page = trie->items->pages[id / POOL_PAGE_ITEMS];
    return (const Key *)(page + id % POOL_PAGE_ITEMS * trie->items->item_size);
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

// Moves the path to the probe, in a set that is not empty. Every key with the probe's argument is
// below the link that it returns.
static inline TrieRef *trie_seek(Trie *trie, TrieRef *root, const Probe *probe) {
    TriePath *path = &trie->path;
    unsigned depth = 0, known = path->links[0] == root ? path->depth : 0;
    path->links[0] = root;
    Bytes narrow = probe->narrow;
    while (depth < known && path->characters[depth] < narrow.len &&
           narrow.data[path->characters[depth]] == path->bytes[depth])
        depth++;
    TrieRef *link = path->links[depth];
    while (!(*link & TRIE_LEAF) && depth < TRIE_PATH_STEPS_MAX) {
        TrieNode *node = trie_node(trie, *link);
        unsigned position = node->position;
        size_t at = (size_t)position / DIGITS_PER_WORD - ARGUMENT_WORD;
        if (at >= narrow.len || narrow.data[at] >= NARROW_OTHER)
            break;
        unsigned bit = 1U << digit_of(narrow.data[at], position);
        if (!(node->digits & bit))
            break;
        path->positions[depth] = position;
        path->characters[depth] = at;
        path->bytes[depth] = narrow.data[at];
        link = path->links[++depth] = &node->children[trie_rank(node, bit)];
    }
    path->depth = depth;
    return link;
}
