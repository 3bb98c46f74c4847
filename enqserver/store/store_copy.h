// A store as the second copy. It stands in for the replica and for the record.
#pragma once

#include "enqserver/service/role.h"

// Becomes the node's second copy, and opens the store.
void store_copy_open(Context *context, Node *node, Outbox *outbox, Verification *verification,
                     Roles *roles);
