// A chained hash table. Removed entries are used again, so a steady client allocates nothing.
#include "proto/libenq/core/holders.h"

#include "common/base/memory.h"

#include <stdlib.h>

enum {
    FIRST_BUCKETS = 64,
    BUCKETS_PER_HOLDER = 4, // A chain that is seldom longer than one is seldom mispredicted.
};

// The multiplications do not wait for each other.
static uint32_t hash_of(const OwnerId *id) {
    uint64_t hash = 0;
    for (uint32_t i = 0; i <= id->len / 8; i++)
        hash = (hash << 23 | hash >> 41) ^ id->words[i] * 0x9E3779B97F4A7C15;
    return (uint32_t)((hash ^ hash >> 32) * 0x9E3779B97F4A7C15 >> 32);
}

static Holder **bucket_of(const Holders *owners, uint32_t hash) {
    return &owners->buckets[hash & (owners->bucket_count - 1)];
}

static void push(Holder **chain, Holder *holder) {
    holder->next = *chain;
    *chain = holder;
}

static Holder *pop(Holder **chain) {
    Holder *holder = *chain;
    *chain = holder->next;
    return holder;
}

void holders_free(Holders *owners) {
    for (uint32_t i = 0; i < owners->bucket_count; i++)
        while (owners->buckets[i])
            free(pop(&owners->buckets[i]));
    while (owners->spares)
        free(pop(&owners->spares));
    free(owners->buckets);
}

static Holder *find(const Holders *owners, const OwnerId *id, uint32_t hash) {
    Holder *holder = owners->count > 0 ? *bucket_of(owners, hash) : NULL;
    while (holder && !(holder->hash == hash && owner_ids_match(&holder->id, id)))
        holder = holder->next;
    return holder;
}

Holder *holders_find(const Holders *owners, const OwnerId *id) {
    return id->len > 0 ? find(owners, id, hash_of(id)) : NULL;
}

static void grow(Holders *owners) {
    Holder **old = owners->buckets;
    uint32_t old_count = owners->bucket_count;
    owners->bucket_count = MAX_OF(2 * old_count, FIRST_BUCKETS);
    owners->buckets = allocate_zeroed(owners->bucket_count * sizeof(Holder *));
    for (uint32_t i = 0; i < old_count; i++) {
        while (old[i]) {
            Holder *holder = pop(&old[i]);
            push(bucket_of(owners, holder->hash), holder);
        }
    }
    free(old);
}

Holder *holders_find_or_add(Holders *owners, const OwnerId *id) {
    uint32_t hash = hash_of(id);
    Holder *holder = find(owners, id, hash);
    if (holder)
        return holder;
    if (owners->count++ * BUCKETS_PER_HOLDER == owners->bucket_count)
        grow(owners);
    owners->spare_count -= owners->spares != NULL;
    holder = owners->spares ? pop(&owners->spares) : reallocate(NULL, sizeof *holder);
    holder->hash = hash;
    holder->loss = LOSS_NONE;
    holder->is_inherited = false;
    holder->dialog_count = holder->update_count = holder->lock_count = 0;
    holder->id = *id;
    push(bucket_of(owners, hash), holder);
    return holder;
}

void holders_remove(Holders *owners, Holder *holder) {
    if (holder->loss != LOSS_NONE)
        holders_set_loss(owners, holder, LOSS_NONE);
    owners->inherited -= holder->is_inherited;
    Holder **link = bucket_of(owners, holder->hash);
    while (*link != holder)
        link = &(*link)->next;
    pop(link);
    owners->count--;
    if (owners->spare_count == REPLY_SLOTS_MAX) {
        free(holder);
        return;
    }
    push(&owners->spares, holder);
    owners->spare_count++;
}

void holders_set_loss(Holders *owners, Holder *holder, Loss loss) {
    owners->with_loss += (loss != LOSS_NONE) - (holder->loss != LOSS_NONE);
    owners->with_lost_session += (loss == LOSS_SESSION) - (holder->loss == LOSS_SESSION);
    holder->loss = loss;
}
