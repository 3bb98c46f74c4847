// The links to the server hosts: their events, and the views that cross them.
#pragma once

#include "replicator/core/internal.h"

void host_drop(Replicator *replicator, Host *host, const char *why);
// For what a server does on behalf of an operator, whose name is in that server's audit log.
void host_audit(Replicator *replicator, const Host *host, const char *action, const char *refusal);
void host_refuse(Host *host, const char *reason);
void hosts_send_views(Replicator *replicator, bool ping);
void hosts_drop_silent(Replicator *replicator);
bool host_is_alive(const Replicator *replicator, const Host *host);
Enq__RecordKeeper host_record_keeper(const Host *host);
// Its enq/arbiter differs from that of the deployment in which this replicator last counted.
bool host_is_of_other_deployment(const Replicator *replicator, const Host *host);
// Its epochs then mean nothing here. Only a replica that has served knows its cluster.
bool host_is_of_other_cluster(const Replicator *replicator, const Host *host);
// False if it is this replica, and not the others, that has come to the wrong cluster.
bool hosts_show_it_is_at_home(Replicator *replicator);
bool host_is_asking(const Replicator *replicator, const Host *host);
uint64_t hosts_token_floor(Replicator *replicator);
uint32_t hosts_longest_lease_ms(Replicator *replicator);
Keepalive hosts_keepalive(Replicator *replicator);
