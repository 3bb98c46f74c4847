// The events of the links from replicators, and which part each message goes to.
#pragma once

#include "enqserver/replication/grants.h"

typedef struct {
    Context *context;
    Authority *authority;
    Peers *peers;
    Feeds *feeds;
    Adoption *adoption;
    const Views *views;
    Grants *grants;
    WarmCopy *warm;
    Verification *verification;
} Links;

// NULL if there are too many.
Peer *links_opened(const Links *links, Link *link);
void links_heard(const Links *links, Peer *peer);
void links_frame(const Links *links, Peer *peer, Bytes payload);
void links_closed(const Links *links, Peer *peer);
// Closes those that are silent, or too far behind.
void links_drop_dead(const Links *links);
