#include "enqserver/table/trie.h"

#include "common/base/memory.h"

void trie_init(Trie *trie, const Pool *items, Slabs *slabs) {
    *trie = (Trie){.items = items, .units = pool_of(TRIE_UNIT_BYTES, slabs), .next_unit = 1};
}

void trie_free(Trie *trie) {
    pool_free(&trie->units);
}

static unsigned child_count(const TrieNode *node) {
    return trie_rank(node, 1U << 15) + (node->digits >> 15);
}

static unsigned units_for(unsigned children) {
    return (sizeof(TrieNode) + children * sizeof(TrieRef) + TRIE_UNIT_BYTES - 1) / TRIE_UNIT_BYTES;
}

static TrieRef take_node(Trie *trie, unsigned units) {
    TrieRef ref = trie->spare_nodes[units];
    if (ref) {
        trie->spare_nodes[units] = trie_node(trie, ref)->children[0];
        return ref;
    }
    unsigned left_in_page = POOL_PAGE_ITEMS - trie->next_unit % POOL_PAGE_ITEMS;
    ref = trie->next_unit + (units > left_in_page ? left_in_page : 0);
    REQUIRE(ref < TRIE_LEAF - POOL_PAGE_ITEMS);
    trie->next_unit = ref + units;
    pool_reach(&trie->units, ref);
    return ref;
}

static void give_node(Trie *trie, TrieRef ref, unsigned units) {
    trie_node(trie, ref)->children[0] = trie->spare_nodes[units];
    trie->spare_nodes[units] = ref;
}

static TrieNode *resize_node(Trie *trie, TrieRef *link, unsigned old_units, unsigned new_units) {
    TrieRef old = *link;
    *link = take_node(trie, new_units);
    for (unsigned unit = 0; unit < MIN_OF(old_units, new_units); unit++)
        memcpy(trie_node(trie, *link + unit), trie_node(trie, old + unit), TRIE_UNIT_BYTES);
    give_node(trie, old, old_units);
    return trie_node(trie, *link);
}

static void add_child(Trie *trie, TrieRef *link, unsigned digit, TrieRef child) {
    TrieNode *node = trie_node(trie, *link);
    unsigned count = child_count(node);
    if (units_for(count + 1) > units_for(count))
        node = resize_node(trie, link, units_for(count), units_for(count + 1));
    for (unsigned at = trie_rank(node, 1U << digit); at <= count; at++) {
        TrieRef displaced = node->children[at];
        node->children[at] = child;
        child = displaced;
    }
    node->digits |= 1U << digit;
}

static void remove_child(Trie *trie, TrieRef *link, unsigned digit) {
    TrieNode *node = trie_node(trie, *link);
    unsigned count = child_count(node), rank = trie_rank(node, 1U << digit);
    if (count == 2) {
        TrieRef survivor = node->children[1 - rank];
        give_node(trie, *link, units_for(count));
        *link = survivor;
        return;
    }
    TrieRef child = 0;
    for (unsigned at = count; at > rank; at--) {
        TrieRef displaced = node->children[at - 1];
        node->children[at - 1] = child;
        child = displaced;
    }
    node->digits &= ~(1U << digit);
    if (units_for(count - 1) < units_for(count))
        resize_node(trie, link, units_for(count), units_for(count - 1));
}

// Puts a node above *link, whose keys differ from the new leaf's as given.
static void fork_at(Trie *trie, TrieRef *link, Difference old, unsigned digit, TrieRef leaf) {
    TrieRef ref = take_node(trie, units_for(2));
    TrieNode *node = trie_node(trie, ref);
    node->position = old.position;
    node->digits = 1U << old.digit | 1U << digit;
    node->children[digit > old.digit] = leaf;
    node->children[digit < old.digit] = *link;
    *link = ref;
}

// Follows the probe until a leaf, a node that lacks its digit, or a node at or past `end`.
static inline TrieRef *descend(Trie *trie, TrieRef *link, const Probe *probe, unsigned end) {
    while (!(*link & TRIE_LEAF)) {
        TrieNode *node = trie_node(trie, *link);
        unsigned bit = 1U << probe_digit(probe, node->position);
        if (node->position >= end || !(node->digits & bit))
            break;
        link = &node->children[trie_rank(node, bit)];
    }
    return link;
}

bool trie_insert(Trie *trie, TrieRef *root, const Probe *probe, uint32_t id) {
    if (!*root) {
        *root = id | TRIE_LEAF;
        return true;
    }
    TrieRef nearest = trie_first_leaf(trie, *descend(trie, root, probe, END_POSITION));
    Difference difference = key_compare(trie_key(trie, nearest), probe);
    if (difference.position == END_POSITION)
        return false;
    TrieRef *link = descend(trie, root, probe, difference.position);
    unsigned digit = probe_digit(probe, difference.position);
    if (!(*link & TRIE_LEAF) && trie_node(trie, *link)->position == difference.position)
        add_child(trie, link, digit, id | TRIE_LEAF);
    else
        fork_at(trie, link, difference, digit, id | TRIE_LEAF);
    return true;
}

void trie_remove(Trie *trie, TrieRef *root, const Probe *probe) {
    if (*root & TRIE_LEAF) {
        *root = 0;
        return;
    }
    for (TrieRef *link = root;;) {
        TrieNode *node = trie_node(trie, *link);
        unsigned digit = probe_digit(probe, node->position);
        REQUIRE(node->digits >> digit & 1);
        TrieRef *child = &node->children[trie_rank(node, 1U << digit)];
        if (*child & TRIE_LEAF) {
            remove_child(trie, link, digit);
            return;
        }
        link = child;
    }
}

// One step towards an ASCII key, or 0 at the end of the way.
static inline TrieRef step_towards(const Trie *trie, TrieRef ref, const Key *key) {
    const TrieNode *node = trie_node(trie, ref);
    size_t at = (size_t)node->position / DIGITS_PER_WORD - ARGUMENT_WORD;
    if (!key->ascii || at >= key->len)
        return 0;
    unsigned bit = 1U << digit_of(key_argument(key).data[at], node->position);
    return node->children[node->digits & bit ? trie_rank(node, bit) : 0];
}

void trie_prefetch(const Trie *trie, TrieRef *roots, const Key *const *keys, size_t count) {
    for (bool moved = true; moved;) {
        moved = false;
        for (size_t i = 0; i < count; i++) {
            if (!roots[i] || roots[i] & TRIE_LEAF)
                continue;
            TrieRef ref = roots[i] = step_towards(trie, roots[i], keys[i]);
            if (!ref)
                continue;
            const void *next =
                ref & TRIE_LEAF ? (const void *)trie_key(trie, ref) : trie_node(trie, ref);
            __builtin_prefetch(next);
            __builtin_prefetch((const uint8_t *)next + sizeof(Key) - 1);
            moved = true;
        }
    }
}
