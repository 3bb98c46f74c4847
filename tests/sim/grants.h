// The checker's list of grants, and the rules between them: collisions and promotions.
#pragma once

#include "tests/sim/history.h"

void grants_begin(void);
// For the owner's latest call. It checks the grant against those before it.
void grants_add(Owner *owner, uint64_t token);
void grants_review(void);

// Whether the owner's locks are owed to it in that table.
bool is_owed_in(const Owner *owner, uint64_t table_id);
// Whether a row in the first mode refuses another owner who asks for the second, which may be 'R'.
bool mode_refuses(char held, char asked);

// Whether a promotion may have ended the owner's lock by now.
bool may_be_promoted_away(const Owner *owner, const char *argument);
// Whether a client knew of one that had, before the latest call of `asker` began.
bool was_promoted_away(const Owner *owner, const char *argument, const Owner *asker);
