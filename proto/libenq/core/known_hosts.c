// The hosts that the search tries: those of the settings, which stay, and those that the cluster
// has named.
#include "proto/libenq/core/internal.h"

#include <stdlib.h>
#include <strings.h>

void known_hosts_init(ClientCore *core) {
    const ClientSettings *settings = &core->settings;
    unsigned capacity = learns_hosts(core) ? SERVER_HOSTS_MAX : settings->host_count;
    core->hosts = allocate_zeroed(capacity * sizeof(Host));
    core->host_count = settings->host_count;
    for (unsigned i = 0; i < settings->host_count; i++) {
        core->hosts[i].name = settings->host_names ? settings->host_names[i] : "";
        core->hosts[i].connection = i * CONNECTIONS_PER_HOST;
    }
}

void known_hosts_free(ClientCore *core) {
    for (unsigned i = 0; i < core->host_count; i++)
        free(core->hosts[i].learned);
    free(core->hosts);
}

static bool is_listed(const Enq__Hosts *list, const char *name) {
    for (size_t i = 0; i < list->n_addresses; i++)
        if (strcasecmp(list->addresses[i], name) == 0)
            return true;
    return false;
}

static bool is_known(const ClientCore *core, const char *name) {
    EACH_HOST (host, core) {
        if (strcasecmp(host->name, name) == 0)
            return true;
    }
    return false;
}

static void forget_unlisted(ClientCore *core, const Enq__Hosts *list) {
    EACH_HOST (host, core) {
        if (!host->learned || host == current_host(core) || is_listed(list, host->name))
            continue;
        search_close_attempt(core, host);
        free(host->learned);
        *host = (Host){0};
    }
}

static bool add(ClientCore *core, const char *name) {
    unsigned index = core->settings.host_count;
    while (index < core->host_count && core->hosts[index].name)
        index++;
    if (index == SERVER_HOSTS_MAX || !core->driver->name_host(core->driver, index, name))
        return false;
    char *kept = memcpy(allocate_zeroed(strlen(name) + 1), name, strlen(name) + 1);
    core->hosts[index] = (Host){kept, kept, .connection = index * CONNECTIONS_PER_HOST};
    core->host_count = MAX_OF(core->host_count, index + 1);
    search_include(core, &core->hosts[index]);
    core->wants_pass = true;
    return true;
}

void known_hosts_learn(ClientCore *core, const Enq__Reply *reply, bool is_from_serving) {
    const Enq__Hosts *list = reply->detail ? reply->detail->hosts : NULL;
    if (!list || list->cluster_id == 0 || !learns_hosts(core) ||
        (core->cluster_id != 0 && list->cluster_id != core->cluster_id))
        return;
    if (is_from_serving)
        forget_unlisted(core, list);
    // From here, a learned name may lead to a stranger, so the client must say whom it seeks.
    for (size_t i = 0; i < list->n_addresses; i++)
        if (!is_known(core, list->addresses[i]) && add(core, list->addresses[i]))
            core->cluster_id = list->cluster_id;
    core->has_host_list = list->n_addresses > 0;
    EACH_HOST (host, core) {
        host->is_listed = is_listed(list, host->name);
    }
}
