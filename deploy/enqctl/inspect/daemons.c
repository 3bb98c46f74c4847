// The doctor's checks of each daemon's disk and settings.
#include "common/base/memory.h"
#include "deploy/enqctl/inspect/findings.h"

#include <inttypes.h>

typedef struct {
    const char *key, *unit;
    uint64_t value; // 0 if the daemon does not use it.
} Setting;

enum {
    SETTING_COUNT = 6
};

static Setting setting_of(const DaemonFacts *daemon, size_t index) {
    static const Enq__SharedSettings unknown = ENQ__SHARED_SETTINGS__INIT;
    const Enq__SharedSettings *all = daemon->settings ? daemon->settings : &unknown;
    const Setting settings[SETTING_COUNT] = {
        {"enq/failover_timeout", " ms", all->failover_timeout_ms},
        {"enq/max_lease", " ms", all->max_lease_ms},
        {"enq/lease", " ms", all->lease_ms},
        {"enque/table_size", " bytes", all->table_bytes},
        {"enq/quota_percent", "%", all->quota_percent},
        {"enq/serverhost", " host(s)", all->server_host_count},
    };
    return settings[index];
}

// Returns true if the daemons agree.
static bool check_setting(Findings *findings, const Daemons *daemons, size_t index) {
    const char *values = NULL;
    Setting first = {0};
    bool differs = false;
    for (size_t i = 0; i < daemons->count; i++) {
        Setting setting = setting_of(&daemons->items[i], index);
        if (setting.value == 0)
            continue;
        first = values ? first : setting;
        differs |= setting.value != first.value;
        values =
            ctl_format(findings->ctl, "%s%s%" PRIu64 "%s at %s", values ? values : "",
                       values ? ", " : "", setting.value, setting.unit, daemons->items[i].name);
    }
    if (differs)
        finding_add(findings, "settings", FINDING_WARNING,
                    ctl_format(findings->ctl, "%s differs: %s", first.key, values));
    return !differs;
}

void check_daemons(Findings *findings, const Survey *survey) {
    Daemons daemons;
    survey_daemons(survey, &daemons);
    for (const DaemonFacts *daemon = daemons.items; daemon < daemons.items + daemons.count;
         daemon++)
        if (*daemon->disk_problem)
            finding_add(findings, "disk", FINDING_WARNING,
                        ctl_format(findings->ctl, "%s %s", daemon->name, daemon->disk_problem));
    const char *strangers = survey_strangers(findings->ctl, survey);
    if (strangers)
        finding_add(findings, "hosts", FINDING_FAILED, strangers);
    bool agree = true;
    for (size_t index = 0; index < SETTING_COUNT; index++)
        agree &= check_setting(findings, &daemons, index);
    if (agree && daemons.count > 1)
        finding_add(findings, "settings", FINDING_OK, "the daemons agree");
}
