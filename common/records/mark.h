// A mark says that a change to many rows has taken effect, although the rows are still being swept.
// It is a record, so whichever server comes next finishes the sweep.
#pragma once

#include "common/records/key.h"

typedef enum {
    MARK_RELEASE,     // The owners' slots are empty.
    MARK_HAND_OVER,   // The update owner's slots are handed over.
    MARK_SESSION_END, // The slots of the session's owners are empty.
    MARK_PROMOTION,   // The O rows from before the token that overlap the key, and that are foreign
                      // to the owners, are deleted.
    MARK_KIND_COUNT,
} MarkKind;

typedef struct {
    MarkKind kind;
    bool keep_handed_over;
    uint32_t session; // The one that has ended, or the one that asked for the release.
    uint64_t token;
    Bytes owner[2]; // The dialog and the update owner; empty for one that is not named.
    Bytes name;
    Text argument;
    bool is_durable; // It may change a detached owner, so the backup file holds it too.
} Mark;

void mark_pack(Buffer *out, const Mark *mark);
// The mark borrows from `packed`. False if that is malformed.
bool mark_unpack(Bytes packed, Mark *mark);
