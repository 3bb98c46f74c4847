// Which tokens a row answers for. Its first and latest token imply that for nearly every row, and
// only the others store a History.
#pragma once

#include "common/records/layout.h"

History history_of(const Records *records, const Row *row);
// Call it once the row's slots are as they will stay.
void history_store(Records *records, Row *row, const History *history);
// Leaves the row with the implied history that ends at `latest`.
void history_reset(Records *records, Row *row, uint64_t latest);

void tokens_add_single(SlotTokens *tokens, uint64_t token);
void tokens_add_grant(SlotTokens *tokens, uint64_t token, unsigned mode);
bool history_has(const History *history, uint64_t token);
