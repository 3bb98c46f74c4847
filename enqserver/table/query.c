#include "enqserver/table/query.h"

#include "common/base/memory.h"

enum {
    ITEMS_PER_PAYMENT = 256
};

// Rules out most ASCII arguments. A short one is compared whole, without a branch. Of a long one it
// takes the probe's last fixed characters, since keys tend to begin alike.
typedef struct {
    uint64_t narrow[4], fixed[4];
    size_t tail_offset;
    uint64_t tail_narrow, tail_fixed;
} Sieve;

static const size_t sieve_offsets[] = {0, 8, 16, KEY_INLINE_BYTES - 8};

static Sieve sieve_for(const Probe *probe) {
    Sieve sieve;
    for (size_t i = 0; i < ARRAY_COUNT(sieve_offsets); i++) {
        sieve.narrow[i] = load_padded(probe->narrow, sieve_offsets[i]);
        sieve.fixed[i] = fixed_bits(sieve.narrow[i]);
    }
    size_t end = probe->narrow.len;
    while (end > 0 && probe->narrow.data[end - 1] == NARROW_WILDCARD)
        end--;
    sieve.tail_offset = end - MIN_OF(end, 8);
    sieve.tail_narrow = load_padded(probe->narrow, sieve.tail_offset);
    sieve.tail_fixed = fixed_bits(sieve.tail_narrow);
    return sieve;
}

static inline bool sieve_rejects(const Sieve *sieve, const Key *key) {
    if (key->len > KEY_INLINE_BYTES)
        return key->ascii &&
               (load_padded(key_argument(key), sieve->tail_offset) ^ sieve->tail_narrow) &
                   sieve->tail_fixed;
    uint64_t differing = 0;
#pragma GCC unroll 4
    for (size_t i = 0; i < ARRAY_COUNT(sieve_offsets); i++)
        differing |=
            (load_eight(key->place + sieve_offsets[i]) ^ sieve->narrow[i]) & sieve->fixed[i];
    return differing && key->ascii;
}

void query_read_items(Query *query, const Pool *items, const IdList *ids, unsigned placement) {
    Sieve sieve = sieve_for(query->probe);
    uint32_t name = query->probe->name, count = ids ? ids_count(ids) : pool_end(items);
    for (uint32_t i = 0; i < count; i++) {
        if (i % ITEMS_PER_PAYMENT == 0)
            query_spend(query, MIN_OF(count - i, ITEMS_PER_PAYMENT) * ITEM_READ_NS);
        if (!query_goes_on(query))
            return;
        uint32_t id = ids ? ids_at(ids, i) : i;
        const Key *key = pool_item(items, id);
        if (key->len > KEY_INLINE_BYTES)
            query_spend(query, POINTER_NS / 2);
        if (key->name != name || sieve_rejects(&sieve, key) || key->placement != placement ||
            !(query->modes >> key->mode & 1))
            continue;
        query_spend(query, key_compare_ns(key));
        if (key_compare_argument(key, query->probe, true).position == END_POSITION)
            query_offer(query, id, key);
    }
}
