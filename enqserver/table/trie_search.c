// Searches a trie. Wildcards on either side make the walk branch.
#include "enqserver/table/trie.h"

enum {
    ALL_DIGITS = 0xFFFF
};

typedef struct {
    const Trie *trie;
    Match match;
    Query *query;
} Walk;

static inline unsigned mismatch(const Walk *walk, const Key *key) {
    if (walk->match == MATCH_ALL)
        return END_POSITION;
    query_spend(walk->query, key_compare_ns(key));
    return key_compare_argument(key, walk->query->probe, walk->match == MATCH_OVERLAP).position;
}

static inline unsigned wanted_digits(const Walk *walk, unsigned position) {
    if (position >= MODE_POSITION)
        return position < ORDER_POSITION ? walk->query->modes : ALL_DIGITS;
    uint32_t word = probe_word(walk->query->probe, position / DIGITS_PER_WORD);
    unsigned digits = 1U << digit_of(word, position);
    if (walk->match != MATCH_OVERLAP)
        return digits;
    if (word == WILDCARD_WORD)
        return ALL_DIGITS;
    return position % DIGITS_PER_WORD == 0 ? digits | 1U << WILDCARD_DIGIT : digits;
}

// A walk returns a position: no key that agrees with those just seen up to there is of any use.
static unsigned walk_from(const Walk *walk, TrieRef ref, unsigned checked_word);

static unsigned walk_leaf(const Walk *walk, TrieRef leaf) {
    const Key *key = trie_key(walk->trie, leaf);
    unsigned position = mismatch(walk, key);
    if (position != END_POSITION)
        return position;
    bool group_done =
        !(walk->query->modes >> key->mode & 1) || query_offer(walk->query, leaf & ~TRIE_LEAF, key);
    return group_done ? ORDER_POSITION - 1 : END_POSITION;
}

static unsigned walk_children(const Walk *walk, const TrieNode *node, unsigned digits,
                              unsigned checked_word) {
    unsigned word = node->position / DIGITS_PER_WORD;
    // Characters that the nodes skipped may rule out all the children, and one leaf tells.
    if (word > checked_word + 1 && word < MODE_WORD && walk->query->probe->generic) {
        TrieRef sample = trie_first_leaf(walk->trie, node->children[0]);
        unsigned position = mismatch(walk, trie_key(walk->trie, sample));
        if (position < node->position)
            return position;
    }
    for (; digits && query_goes_on(walk->query); digits &= digits - 1) {
        query_spend(walk->query, POINTER_NS);
        TrieRef child = node->children[trie_rank(node, digits & -digits)];
        unsigned position = walk_from(walk, child, word);
        if (position < node->position)
            return position;
    }
    return END_POSITION;
}

static unsigned walk_from(const Walk *walk, TrieRef ref, unsigned checked_word) {
    while (!(ref & TRIE_LEAF)) {
        const TrieNode *node = trie_node(walk->trie, ref);
        unsigned digits = node->digits & wanted_digits(walk, node->position);
        if (!digits)
            return END_POSITION;
        if (digits & (digits - 1))
            return walk_children(walk, node, digits, checked_word);
        query_spend(walk->query, POINTER_NS);
        ref = node->children[trie_rank(node, digits)];
    }
    return walk_leaf(walk, ref);
}

void trie_search(const Trie *trie, TrieRef root, Match match, Query *query) {
    if (root && query_goes_on(query))
        walk_from(&(Walk){trie, match, query}, root, 0);
}
