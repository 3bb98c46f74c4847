// Searches a trie. Wildcards on either side make the walk branch. If it branches so much that
// reading every item in memory order would be quicker, it gives up and does that.
#include "common/base/memory.h"
#include "enqserver/table/trie.h"

enum {
    ALL_DIGITS = 0xFFFF,
    CACHED_STEPS = 4096,
    ITEMS_PER_UNCACHED_STEP = 128,
    WORK_PER_STEP = 4,
};

typedef struct {
    Trie *trie;
    Query *query;
    IdList *ids; // NULL to find the oldest.
    uint32_t oldest;
    uint64_t oldest_order;
    int64_t steps_left;
} Search;

// Offers an item that matches. True if the later ones of its argument and mode are of no use.
static inline bool offer(Search *search, uint32_t id, const Key *key) {
    Query *query = search->query;
    query->any_matched = true;
    if (key->order >= search->oldest_order)
        return true;
    if (query->accept && !query->accept(query->context, key))
        return false;
    if (search->ids) {
        ids_push(search->ids, id);
        return false;
    }
    search->oldest = id;
    search->oldest_order = key->order;
    return true;
}

static inline unsigned mismatch(const Search *search, const Key *key) {
    const Query *query = search->query;
    return key_compare_argument(key, query->probe, query->match == MATCH_OVERLAP).position;
}

static inline unsigned wanted_digits(const Query *query, unsigned position) {
    if (position >= MODE_POSITION)
        return position < ORDER_POSITION ? query->modes : ALL_DIGITS;
    uint32_t word = probe_word(query->probe, position / DIGITS_PER_WORD);
    unsigned digits = 1U << digit_of(word, position);
    if (query->match == MATCH_SAME_ARGUMENT)
        return digits;
    if (word == WILDCARD_WORD)
        return ALL_DIGITS;
    return position % DIGITS_PER_WORD == 0 ? digits | 1U << WILDCARD_DIGIT : digits;
}

// A walk returns a position: no key that agrees with those just seen up to there is of any use.
static unsigned walk(Search *search, TrieRef ref, unsigned checked_word);

static unsigned walk_leaf(Search *search, TrieRef leaf) {
    const Key *key = trie_key(search->trie, leaf);
    unsigned position = mismatch(search, key);
    if (position != END_POSITION)
        return position;
    bool group_done =
        !(search->query->modes >> key->mode & 1) || offer(search, leaf & ~TRIE_LEAF, key);
    return group_done ? ORDER_POSITION - 1 : END_POSITION;
}

static unsigned walk_children(Search *search, const TrieNode *node, unsigned digits,
                              unsigned checked_word) {
    unsigned word = node->position / DIGITS_PER_WORD;
    // Characters that the nodes skipped may rule out all the children, and one leaf tells.
    if (word > checked_word + 1 && word < MODE_WORD && search->query->probe->generic) {
        TrieRef sample = trie_first_leaf(search->trie, node->children[0]);
        unsigned position = mismatch(search, trie_key(search->trie, sample));
        if (position < node->position)
            return position;
    }
    for (; digits; digits &= digits - 1) {
        unsigned position = walk(search, node->children[trie_rank(node, digits & -digits)], word);
        if (position < node->position || search->steps_left < 0)
            return position;
    }
    return END_POSITION;
}

static unsigned walk(Search *search, TrieRef ref, unsigned checked_word) {
    for (search->steps_left--; !(ref & TRIE_LEAF); search->steps_left--) {
        const TrieNode *node = trie_node(search->trie, ref);
        unsigned digits = node->digits & wanted_digits(search->query, node->position);
        if (!digits)
            return END_POSITION;
        if (digits & (digits - 1))
            return walk_children(search, node, digits, checked_word);
        ref = node->children[trie_rank(node, digits)];
    }
    return walk_leaf(search, ref);
}

// Rules out most short ASCII arguments without a branch.
typedef struct {
    uint64_t narrow[4], fixed[4];
} Sieve;

static const size_t sieve_offsets[] = {0, 8, 16, KEY_INLINE_BYTES - 8};

static Sieve sieve_for(const Probe *probe) {
    Sieve sieve;
    for (size_t i = 0; i < ARRAY_COUNT(sieve_offsets); i++) {
        sieve.narrow[i] = load_padded(probe->narrow, sieve_offsets[i]);
        sieve.fixed[i] = fixed_bits(sieve.narrow[i]);
    }
    return sieve;
}

static inline bool sieve_rejects(const Sieve *sieve, const Key *key) {
    uint64_t differing = 0;
#pragma GCC unroll 4
    for (size_t i = 0; i < ARRAY_COUNT(sieve_offsets); i++)
        differing |=
            (load_eight(key->place + sieve_offsets[i]) ^ sieve->narrow[i]) & sieve->fixed[i];
    return differing && key->ascii && key->len <= KEY_INLINE_BYTES;
}

static void scan(Search *search) {
    const Pool *items = search->trie->items;
    const Query *query = search->query;
    Sieve sieve = sieve_for(query->probe);
    if (search->ids)
        search->ids->len = 0;
    for (uint32_t page = 0; page < items->page_end; page++) {
        const uint8_t *item = items->pages[page];
        const uint8_t *ahead = items->pages[MIN_OF(page + 1, items->page_end - 1)];
        for (uint32_t i = 0; item && i < POOL_PAGE_ITEMS; i++, item += items->item_size) {
            const Key *key = (const Key *)item;
            if (ahead)
                __builtin_prefetch(ahead + i * items->item_size, 0, 2);
            if (key->name == query->probe->name && key->order < search->oldest_order &&
                !sieve_rejects(&sieve, key) && query->modes >> key->mode & 1 &&
                mismatch(search, key) == END_POSITION)
                offer(search, page * POOL_PAGE_ITEMS + i, key);
        }
    }
    search->trie->work += pool_end(items);
}

// Wildcards part from characters at a word's first digit, so an overlap may lie below such a node.
static inline TrieRef start_of_walk(Trie *trie, TrieRef *root, const Query *query) {
    TrieRef start = *trie_seek(trie, root, query->probe);
    for (unsigned depth = 0; query->match == MATCH_OVERLAP && depth < trie->path.depth; depth++)
        if (trie->path.positions[depth] % DIGITS_PER_WORD == 0)
            return *trie->path.links[depth];
    return start;
}

// A step costs as much as scanning a few items while the trie fits the cache, and many later.
static inline int64_t steps_before_scanning(const Trie *trie) {
    uint32_t items = pool_end(trie->items);
    return MIN_OF(items / WORK_PER_STEP, CACHED_STEPS + items / ITEMS_PER_UNCACHED_STEP);
}

static inline uint32_t search_from(Trie *trie, TrieRef *root, Query *query, IdList *ids) {
    int64_t steps = query->match == MATCH_OVERLAP ? steps_before_scanning(trie) : INT64_MAX;
    Search search = {trie, query, ids, .oldest_order = UINT64_MAX, .steps_left = steps};
    if (root && *root)
        walk(&search, start_of_walk(trie, root, query), 0);
    trie->work += (steps - search.steps_left) * WORK_PER_STEP;
    if (search.steps_left < 0)
        scan(&search);
    return search.oldest;
}

uint32_t trie_oldest(Trie *trie, TrieRef *root, Query *query) {
    return search_from(trie, root, query, NULL);
}

void trie_collect(Trie *trie, TrieRef *root, Query *query, IdList *ids) {
    ids->len = 0;
    search_from(trie, root, query, ids);
}
