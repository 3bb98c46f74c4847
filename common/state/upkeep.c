#include "common/state/upkeep.h"

#include <stdio.h>

Enq__Upkeep *upkeep_message(const Upkeep *upkeep, Arena *arena) {
    if (!upkeep)
        return NULL;
    Enq__Upkeep *message = arena_allocate(arena, sizeof *message);
    enq__upkeep__init(message);
    message->own_expiry_s = upkeep->own.at_s;
    message->own_expiry_of = (char *)upkeep->own.whose;
    message->connected_expiry_s = upkeep->connected.at_s;
    message->connected_expiry_of = (char *)upkeep->connected.whose;
    message->trust_digest = upkeep->trust_digest;
    message->revoked = upkeep->revoked;
    message->certificate_problem = (char *)upkeep->certificate_problem;
    message->profile_problem = (char *)upkeep->profile_problem;
    message->needs_restart = (char *)upkeep->needs_restart;
    message->audit_problem = (char *)upkeep->audit_problem;
    message->audit_lines_lost = upkeep->audit_lines_lost;
    message->space_problem = (char *)upkeep->space_problem;
    return message;
}

#define COPY_TEXT(to, from) snprintf(to, sizeof(to), "%s", from)

void upkeep_read(Upkeep *upkeep, const Enq__Upkeep *message) {
    static const Enq__Upkeep blank = ENQ__UPKEEP__INIT;
    message = message ? message : &blank;
    upkeep->own.at_s = message->own_expiry_s;
    COPY_TEXT(upkeep->own.whose, message->own_expiry_of);
    upkeep->connected.at_s = message->connected_expiry_s;
    COPY_TEXT(upkeep->connected.whose, message->connected_expiry_of);
    upkeep->trust_digest = message->trust_digest;
    upkeep->revoked = message->revoked;
    COPY_TEXT(upkeep->certificate_problem, message->certificate_problem);
    COPY_TEXT(upkeep->profile_problem, message->profile_problem);
    COPY_TEXT(upkeep->needs_restart, message->needs_restart);
    COPY_TEXT(upkeep->audit_problem, message->audit_problem);
    upkeep->audit_lines_lost = message->audit_lines_lost;
    COPY_TEXT(upkeep->space_problem, message->space_problem);
}

void upkeep_include(Enq__Upkeep *message, int64_t expires_at_s, const char *kind, const char *host,
                    Arena *arena) {
    if (!message || !expires_before(expires_at_s, &(Expiry){.at_s = message->connected_expiry_s}))
        return;
    message->connected_expiry_s = expires_at_s;
    message->connected_expiry_of = arena_allocate(arena, EXPIRY_NAME_BYTES);
    snprintf(message->connected_expiry_of, EXPIRY_NAME_BYTES, "the %s on %s", kind, host);
}
