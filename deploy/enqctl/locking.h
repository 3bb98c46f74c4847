// What the commands that take locks share.
#pragma once

#include "deploy/enqctl/frame/connect.h"

// The value of --owner or --update-owner, or NULL.
const char *owner_option(Ctl *ctl, const char *name, bool required);
// The value of --ttl, or 0.
uint32_t parse_ttl_ms(Ctl *ctl);
// For an `option` that makes an owner with a time to live, which has only its dialog slots.
void refuse_update_owner(Ctl *ctl, const char *option);
// The value of --mode, which must be one of those that leave a lock.
char parse_holding_mode(Ctl *ctl);
// The request that the operands and options describe.
enq_request parse_lock_request(Ctl *ctl);
// Explains the refusal that libenq has just returned, and returns its exit code.
ExitCode report_refusal(Ctl *ctl, const enq_request *request, enq_result result);
// Sends the request and waits. A stop signal gives it up, so that no unknown lock is left.
enq_result lock_interruptibly(enq_client *client, const enq_request *request);
// Ends the session, and returns `code`.
int close_client(Ctl *ctl, enq_client *client, ExitCode code);

// clang-format off
#define LOCK_OPTIONS                                                                               \
    {"--update-owner", "ID", "The update owner; default the owner"},                               \
    {"--mode", "M", "E exclusive (the default), S shared, X exclusive against the holder too, "    \
                    "O optimistic, R promote O to E; U, V, W and C only check, as X, E, S and R"}, \
    {"--scope", "N", "1 the owner's slot, 2 the update owner's, 3 both; default 2 to lock and 3 "  \
                     "to unlock"},                                                                 \
    {"--wait", "DURATION", "Queue this long for a lock that is held"},                             \
    {"--user", "U", "The user to show; default your login name"},                                  \
    {"--generic", NULL, "Each @ in ARG is a wildcard for one character"}
// clang-format on
