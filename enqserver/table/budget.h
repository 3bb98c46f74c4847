// The table reads no clock, so it bounds its steps by adding up what each piece of work costs. The
// costs are nanoseconds, as measured in a large table on a current processor.
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum {
    ITEM_READ_NS = 4, // A row or an entry that is read in memory order.
    POINTER_NS = 30,  // A trie node, a row or a waiter that is reached through a pointer.
    ROW_CHANGE_NS = 120,
    TRIE_CHANGE_NS = 300,
    NOTICE_NS = 1500,
};

typedef struct {
    uint64_t spent_ns; // Ever.
    uint64_t end_ns;
} Budget;

static inline void budget_allow(Budget *budget, uint64_t ns) {
    budget->end_ns = budget->spent_ns + ns;
}

static inline void budget_spend(Budget *budget, uint64_t ns) {
    budget->spent_ns += ns;
}

static inline bool budget_is_spent(const Budget *budget) {
    return budget->spent_ns >= budget->end_ns;
}

static inline uint64_t budget_left_ns(const Budget *budget) {
    return budget_is_spent(budget) ? 0 : budget->end_ns - budget->spent_ns;
}
