// The owners that hold locks in this client's session, or have lost some and not been released.
#pragma once

#include "common/base/buffer.h"
#include "common/base/limits.h"

// Padded with zeros to a whole word, so it is a C string too.
typedef struct {
    union {
        char text[OWNER_BYTES_MAX + 1];
        uint64_t words[OWNER_BYTES_MAX / 8 + 1];
    };
    uint32_t len; // 0 for none.
} OwnerId;

// An id that is too long becomes none: the server grants it nothing.
static inline void owner_id_set(OwnerId *id, Bytes bytes) {
    id->len = bytes.len > OWNER_BYTES_MAX ? 0 : (uint32_t)bytes.len;
    id->words[id->len / 8] = 0;
    if (id->len > 0)
        memcpy(id->text, bytes.data, id->len);
}

static inline bool owner_ids_match(const OwnerId *one, const OwnerId *other) {
    if (one->len == 0 || one->len != other->len)
        return false;
    uint64_t difference = 0;
    for (uint32_t i = 0; i <= one->len / 8; i++)
        difference |= one->words[i] ^ other->words[i];
    return difference == 0;
}

typedef enum {
    LOSS_NONE,
    LOSS_DELETED,
    LOSS_PROMOTED,
    LOSS_RELEASED,
    LOSS_UNKNOWN, // Notices were missed, and may have been about it.
    LOSS_SESSION, // It holds nothing any more. With the others, it may have locks left.
} Loss;

// One entry stands for the dialog owner and the update owner of an id. The client does not keep
// their rows, so it cannot always tell which slot an unlock has emptied. The counts then stay too
// high, until the owner is released. They are never too low.
typedef struct Holder Holder;
struct Holder {
    Holder *next;
    uint32_t hash;
    Loss loss;
    bool is_inherited; // Through a fork.
    uint64_t dialog_count, update_count;
    uint64_t lock_count; // That many unlocks of both slots would leave nothing.
    OwnerId id;
};

// A zeroed one is empty and ready.
typedef struct {
    Holder **buckets;
    uint32_t bucket_count, count;
    uint32_t with_loss, with_lost_session, inherited; // How many of them.
    Holder *spares;
    uint32_t spare_count;
} Holders;

void holders_free(Holders *owners);
// NULL if there is none.
Holder *holders_find(const Holders *owners, const OwnerId *id);
Holder *holders_find_or_add(Holders *owners, const OwnerId *id);
void holders_remove(Holders *owners, Holder *holder);
void holders_set_loss(Holders *owners, Holder *holder, Loss loss);

#define EACH_HOLDER(holder, owners)                                                                \
    for (uint32_t bucket = 0; bucket < (owners)->bucket_count; bucket++)                           \
        for (Holder * (holder) = (owners)->buckets[bucket]; (holder); (holder) = (holder)->next)
