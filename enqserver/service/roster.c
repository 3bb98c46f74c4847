#include "enqserver/service/roster.h"

#include "common/state/cluster_id.h"
#include "enqserver/service/reply.h"

#include <stdio.h>

bool roster_update(Roster *roster, uint64_t table_id, const char *hosts) {
    if (table_id != 0)
        roster->cluster_id = cluster_id_of(table_id);
    if (!hosts || !*hosts || strcmp(hosts, roster->hosts) == 0)
        return false;
    snprintf(roster->hosts, sizeof roster->hosts, "%s", hosts);
    return true;
}

void roster_describe(const Roster *roster, Context *context, Enq__Reply *reply) {
    Arena *arena = &context->arena;
    Enq__Hosts *hosts = message_new(&enq__hosts__descriptor, arena);
    hosts->cluster_id = roster->cluster_id;
    hosts->addresses = arena_allocate(arena, SERVER_HOSTS_MAX * sizeof(char *));
    char *rest = (char *)arena_copy(arena, bytes_of(roster->hosts, strlen(roster->hosts) + 1)).data;
    for (char *host; hosts->n_addresses < SERVER_HOSTS_MAX && (host = strtok_r(rest, ",", &rest));)
        hosts->addresses[hosts->n_addresses++] = host;
    reply_detail(context, reply)->hosts = hosts;
}

bool roster_turns_away(const Roster *roster, Context *context, const Enq__Hello *hello,
                       Enq__Reply *reply) {
    if (!hello->cluster_id || !roster->cluster_id || hello->cluster_id == roster->cluster_id)
        return false;
    Enq__Detail *detail = reply_detail(context, reply);
    detail->other_cluster = true;
    detail->message = arena_allocate(&context->arena, REASON_BYTES);
    snprintf(detail->message, REASON_BYTES,
             "it belongs to another cluster, %08" PRIx32 ", and this client to %08" PRIx32
             ": correct the list of hosts",
             roster->cluster_id, hello->cluster_id);
    return true;
}
