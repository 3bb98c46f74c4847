#include "deploy/enqctl/web/events.h"

#include "common/base/clock.h"
#include "common/base/memory.h"

#include <inttypes.h>
#include <stdarg.h>

// The first survey has nothing to differ from.
__attribute__((format(printf, 2, 3))) static void add(Events *events, const char *format, ...) {
    if (!events->has_begun)
        return;
    Event *event = &events->list[events->count++ % WEB_EVENTS_MAX];
    event->at_ms = events->now_ms;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(event->text, sizeof event->text, format, arguments);
    va_end(arguments);
}

static void notice_server(Events *events, const HostStatus *host, SeenServer *seen) {
    const Enq__Status *status = host->status;
    if (!status && seen->answers)
        add(events, "The server %s does not answer", host->address);
    else if (status && status->uptime_s < seen->uptime_s)
        add(events, "The server %s was restarted", host->address);
    else if (status && !seen->answers)
        add(events, "The server %s answers", host->address);
    *seen = (SeenServer){status != NULL, status ? status->uptime_s : seen->uptime_s};
}

static void notice_service(Events *events, const HostStatus *serving) {
    bool served = events->serves;
    events->serves = serving != NULL;
    if (!serving) {
        if (served)
            add(events, "No server serves");
        return;
    }
    const Enq__Status *status = serving->status;
    if (events->table_id && status->table_id != events->table_id)
        add(events, "The table was replaced by %016" PRIx64, status->table_id);
    if (*events->primary && strcmp(events->primary, serving->address) != 0)
        add(events, "%s took over from %s, in epoch %" PRIu64, serving->address, events->primary,
            status->epoch);
    else if (!served || status->epoch != events->epoch)
        add(events, "%s serves in epoch %" PRIu64, serving->address, status->epoch);
    snprintf(events->primary, sizeof events->primary, "%s", serving->address);
    events->table_id = status->table_id;
    events->epoch = status->epoch;
}

static bool is_connected(const Enq__Status *status, uint64_t identity) {
    for (size_t i = 0; i < status->n_replicators; i++)
        if (status->replicators[i]->identity == identity)
            return true;
    return false;
}

// Its own entry; or that of one that is missing from its host, a free one, or any that is missing.
static SeenReplicator *entry_for(Events *events, const Enq__ReplicatorStatus *replicator) {
    SeenReplicator *best = NULL;
    int best_fit = 0;
    for (SeenReplicator *seen = events->replicators; seen < events->replicators + REPLICATORS_MAX;
         seen++) {
        int fit = seen->identity == replicator->identity      ? 4
                  : !seen->identity                           ? 2
                  : !seen->missing_since_ms                   ? 0
                  : strcmp(seen->host, replicator->host) == 0 ? 3
                                                              : 1;
        if (fit > best_fit) {
            best = seen;
            best_fit = fit;
        }
    }
    return best;
}

static void notice_replicators(Events *events, const Enq__Status *primary) {
    for (SeenReplicator *seen = events->replicators; seen < events->replicators + REPLICATORS_MAX;
         seen++) {
        if (seen->identity && !seen->missing_since_ms && !is_connected(primary, seen->identity)) {
            add(events, "The replicator on %s is not connected", seen->host);
            seen->missing_since_ms = events->now_ms;
        }
    }
    for (size_t i = 0; i < primary->n_replicators; i++) {
        const Enq__ReplicatorStatus *replicator = primary->replicators[i];
        SeenReplicator *seen = entry_for(events, replicator);
        if (!seen || (seen->identity == replicator->identity && !seen->missing_since_ms))
            continue;
        add(events, "The replicator on %s is connected", replicator->host);
        *seen = (SeenReplicator){.identity = replicator->identity};
        snprintf(seen->host, sizeof seen->host, "%s", replicator->host);
    }
}

void events_notice(Events *events, const Survey *survey, Instant now) {
    events->now_ms = now.wall_us / US_PER_MS;
    for (size_t i = 0; i < survey->count; i++)
        notice_server(events, &survey->hosts[i], &events->servers[i]);
    if (survey->best && survey->best->status->primary) // No other server has a list of them.
        notice_replicators(events, survey->best->status);
    notice_service(events, survey->serving);
    events->has_begun = true;
}

json_t *json_of_events(const Events *events) {
    json_t *list = json_array();
    for (size_t age = 1; age <= MIN_OF(events->count, WEB_EVENTS_MAX); age++) {
        const Event *event = &events->list[(events->count - age) % WEB_EVENTS_MAX];
        json_array_append_new(list, json_pack("{sI so}", "at_ms", (json_int_t)event->at_ms, "text",
                                              json_of_string(event->text)));
    }
    return list;
}

json_t *json_of_missing_replicators(const Events *events) {
    json_t *list = json_array();
    for (size_t i = 0; i < REPLICATORS_MAX; i++) {
        const SeenReplicator *seen = &events->replicators[i];
        if (seen->missing_since_ms)
            json_array_append_new(list,
                                  json_pack("{so so sI}", "identity", json_of_id(seen->identity),
                                            "host", json_of_string(seen->host), "since_ms",
                                            (json_int_t)seen->missing_since_ms));
    }
    return list;
}
