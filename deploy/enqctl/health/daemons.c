// What each daemon says of its disks, its arbiter and its files, and whether their settings agree.
#include "common/base/memory.h"
#include "deploy/enqctl/health/health.h"

#include <inttypes.h>

static void warn_if(Findings *findings, const char *check, const DaemonFacts *daemon,
                    const char *lead, const char *problem) {
    if (*problem)
        finding_add(findings, check, daemon->name, FINDING_WARNING, "%s%s%s", daemon->name, lead,
                    problem);
}

static void judge_daemon(Findings *findings, const DaemonFacts *daemon) {
    const Enq__Upkeep *upkeep = daemon->upkeep;
    warn_if(findings, "disk", daemon, " ", daemon->disk_problem);
    warn_if(findings, "space", daemon, " ", upkeep->space_problem);
    warn_if(findings, "arbiter", daemon, ": ", daemon->arbiter_problem);
    warn_if(findings, "reload", daemon,
            " keeps its old certificates: ", upkeep->certificate_problem);
    warn_if(findings, "reload", daemon, " keeps its old settings: ", upkeep->profile_problem);
    warn_if(findings, "reload", daemon, " needs a restart to change ", upkeep->needs_restart);
    warn_if(findings, "audit", daemon, " cannot keep its audit log: ", upkeep->audit_problem);
}

// ---- Settings ----

typedef struct {
    const char *key;
    const char *value; // Empty if the daemon does not use it.
} Setting;

enum {
    SETTING_COUNT = 12
};

typedef struct {
    Setting items[SETTING_COUNT];
} Settings;

static const char *amount(Arena *arena, uint64_t value, const char *unit) {
    return value ? arena_format(arena, "%" PRIu64 "%s", value, unit) : "";
}

static const char *trust_of(Arena *arena, const Enq__Upkeep *upkeep) {
    return upkeep->trust_digest ? arena_format(arena, "%016" PRIx64 " (%" PRIu64 " revoked)",
                                               upkeep->trust_digest, upkeep->revoked)
                                : "";
}

static Settings settings_of(Arena *arena, const DaemonFacts *daemon) {
    const Enq__SharedSettings *all = daemon->settings;
    return (Settings){{
        {"enq/failover_timeout", amount(arena, all->failover_timeout_ms, " ms")},
        {"enq/max_lease", amount(arena, all->max_lease_ms, " ms")},
        {"enq/lease", amount(arena, all->lease_ms, " ms")},
        {"enque/table_size", amount(arena, all->table_bytes, " bytes")},
        {"enq/quota_percent", amount(arena, all->quota_percent, "%")},
        // A server that has a replica goes by the replica's list.
        {"enq/serverhost", strcmp(daemon->replication, "tcp") == 0 ? "" : all->hosts},
        {"enq/replicatorport", amount(arena, all->replicator_port, "")},
        {"enq/replication", daemon->replication},
        {"enq/arbiter", all->arbiter},
        {"enq/etcd/key", all->etcd_key},
        {"ca.pem or crl.pem", trust_of(arena, daemon->upkeep)},
        {"the version", daemon->version},
    }};
}

static void compare_setting(Findings *findings, const Daemons *daemons, const Settings *settings,
                            size_t index) {
    const char *values = "", *first = NULL, *key = settings[0].items[index].key;
    bool differs = false;
    for (size_t i = 0; i < daemons->count; i++) {
        const char *value = settings[i].items[index].value;
        if (!*value)
            continue;
        first = first ? first : value;
        differs |= strcmp(value, first) != 0;
        values = arena_format(findings->arena, "%s%s%s at %s", values, *values ? ", " : "", value,
                              daemons->items[i].name);
    }
    if (differs)
        finding_add(findings, "settings", key, FINDING_WARNING, "%s differs: %s", key, values);
}

static void compare_settings(Findings *findings, const Daemons *daemons) {
    Settings settings[ARRAY_COUNT(daemons->items)];
    for (size_t i = 0; i < daemons->count; i++)
        settings[i] = settings_of(findings->arena, &daemons->items[i]);
    for (size_t index = 0; index < SETTING_COUNT; index++)
        compare_setting(findings, daemons, settings, index);
    if (!findings_trouble(findings, "settings"))
        finding_add(findings, "settings", "", FINDING_OK, "the daemons agree");
}

void judge_daemons(Health *health) {
    Findings *findings = &health->findings;
    Survey *survey = &health->summary->survey;
    Daemons daemons;
    survey_daemons(survey, &daemons);
    for (size_t i = 0; i < daemons.count; i++)
        judge_daemon(findings, &daemons.items[i]);
    const char *strangers = survey_strangers(survey);
    if (strangers)
        finding_add(findings, "hosts", "", FINDING_FAILED, "%s", strangers);
    if (daemons.count > 1)
        compare_settings(findings, &daemons);
}
