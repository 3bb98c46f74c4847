// A circular list, whose members can all join another list in one step. Zero is an empty list, and
// a member that is in none.
#pragma once

#include <stdbool.h>
#include <stddef.h>

typedef struct Ring Ring;
struct Ring {
    Ring *previous, *next;
};

// NULL if it is empty.
static inline Ring *ring_first(const Ring *list) {
    return list->next == list ? NULL : list->next;
}

static inline void ring_link(Ring *list, Ring *first, Ring *last) {
    Ring *end = list->next ? list->previous : list;
    end->next = first;
    first->previous = end;
    last->next = list;
    list->previous = last;
}

static inline void ring_add(Ring *list, Ring *member) {
    ring_link(list, member, member);
}

static inline void ring_move_all(Ring *to, Ring *from) {
    if (ring_first(from))
        ring_link(to, from->next, from->previous);
    *from = (Ring){0};
}

static inline void ring_remove(Ring *member) {
    if (!member->next)
        return;
    member->previous->next = member->next;
    member->next->previous = member->previous;
    *member = (Ring){0};
}
