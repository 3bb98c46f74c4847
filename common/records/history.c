#include "common/records/history.h"

void tokens_add_single(SlotTokens *tokens, uint64_t token) {
    uint64_t *singles = tokens->singles;
    for (size_t i = 0; i < SINGLE_TOKENS_KEPT; i++) {
        if (singles[i] == 0 || singles[i] == token) {
            singles[i] = token;
            return;
        }
    }
    // The first stays: nested grants end before the one around them.
    memmove(singles + 1, singles + 2, (SINGLE_TOKENS_KEPT - 2) * sizeof *singles);
    singles[SINGLE_TOKENS_KEPT - 1] = token;
}

// Between two shared grants, others may have been granted the same argument and have lost it.
void tokens_add_grant(SlotTokens *tokens, uint64_t token, unsigned mode) {
    if (mode_is_shared(mode)) {
        tokens_add_single(tokens, token);
        return;
    }
    if (!tokens->run_first)
        tokens->run_first = token;
    tokens->run_last = token;
}

static History implied(const Row *row, uint64_t latest) {
    History history = {.latest = latest};
    EACH_SLOT (slot, row_slots(row)) {
        tokens_add_grant(&history.slots[slot], row_first_token(row), row->key.mode);
        tokens_add_grant(&history.slots[slot], latest, row->key.mode);
    }
    return history;
}

History history_of(const Records *records, const Row *row) {
    RowNumbers numbers = row_numbers(records, row);
    if (numbers.history)
        return *POOL_AT(&records->histories, History, numbers.history);
    return implied(row, numbers.token);
}

void history_reset(Records *records, Row *row, uint64_t latest) {
    RowNumbers numbers = row_numbers(records, row);
    if (numbers.history) {
        pool_give(&records->histories, numbers.history);
        records->extension_bytes -= sizeof(History);
    }
    numbers.history = 0;
    numbers.token = latest;
    row_store_numbers(records, row, numbers);
}

void history_store(Records *records, Row *row, const History *history) {
    history_reset(records, row, history->latest);
    History plain = implied(row, history->latest);
    if (memcmp(&plain, history, sizeof plain) == 0)
        return;
    RowNumbers numbers = row_numbers(records, row);
    numbers.history = pool_take(&records->histories);
    *POOL_AT(&records->histories, History, numbers.history) = *history;
    records->extension_bytes += sizeof(History);
    row_store_numbers(records, row, numbers);
}

bool history_has(const History *history, uint64_t token) {
    bool has = false;
    EACH_SLOT (slot, BOTH_SLOTS) {
        const SlotTokens *tokens = &history->slots[slot];
        has |= tokens->run_first <= token && token <= tokens->run_last;
        for (size_t i = 0; i < SINGLE_TOKENS_KEPT; i++)
            has |= tokens->singles[i] == token;
    }
    return has && token != 0;
}
