// A host's name or number, and the addresses that it has at present. A look-up that fails is never
// final, and keeps the old addresses, since the name server may be what is down.
#pragma once

#include "common/net/lookup.h"

typedef struct {
    char host[HOST_BYTES_MAX + 1];
    uint16_t port;
    bool is_numeric;
    Addresses addresses;
    const char *problem; // Of the last look-up that ended, or NULL.
    Lookup *lookup;      // Under way, or NULL.
    uint64_t due_ms;
} Name;

// A name has no addresses yet.
void name_init(Name *name, const char *host, uint16_t port);
// Leaves it zeroed, and takes one that is.
void name_clear(Name *name);

// Takes the answer of a look-up that has ended, and starts the next if it is due. Never blocks.
// Call it again and again for as long as the addresses do not work.
void name_refresh(Name *name);
// Blocks until a look-up ends, or for `timeout_ms`. Returns whether the name has an address.
bool name_await(Name *name, uint32_t timeout_ms);
// Why it has no address.
const char *name_why_unknown(const Name *name);

// Blocks until `host` has an address, and meanwhile says on standard error why it has none.
// Returns the first that belongs to this machine, or else the first.
Address name_await_for_listening(const char *program, const char *host, uint16_t port);
