// Keys of SAP's enqueue servers that are no settings here. Most can be passed over in silence. Some
// would make the profile mean one thing to SAP and another to enq, and those are errors.
#include "common/base/memory.h"
#include "common/config/settings.h"

#define ENSA2_SWITCH "enq/enable"
#define ENSA2_TABLE_SIZE "enq/server/schema_"

static bool starts_with(const char *key, const char *prefix) {
    return strncasecmp(key, prefix, strlen(prefix)) == 0;
}

bool is_in_saps_groups(const char *key) {
    return starts_with(key, "enq/server/") || starts_with(key, "enq/replicator/") ||
           starts_with(key, "enq/client/");
}

static bool is_saps_key(const char *key) {
    static const char *const keys[] = {ENSA2_SWITCH, "enq/replicatorhost", "enq/replicatorinst"};
    for (size_t index = 0; index < ARRAY_COUNT(keys); index++)
        if (strcasecmp(key, keys[index]) == 0)
            return true;
    return false;
}

static bool means_the_same(const Setting *setting, const char *a, const char *b) {
    if (setting->read == read_replication && read_boolean(a) >= 0)
        a = setting->words[read_boolean(a) ? REPLICATION_TCP : REPLICATION_STORE];
    return strcasecmp(a, b) == 0;
}

// After a move to ENSA2 the older keys often stay in the profile, where they count no more.
static void check_leftover(Config *config, const Setting *setting) {
    Profile *profile = &config->profile;
    const EffectiveSetting *effective = config_find(config, setting->keys[0]);
    const Entry *winner = effective->origin, *newer = NULL;
    if (!winner || !winner->file || !starts_with(winner->key, "enque/"))
        return;
    for (const Entry *entry = profile->entries; entry < winner; entry++)
        if (entry->value && starts_with(entry->key, "enq/") &&
            config_find(config, entry->key) == effective)
            newer = entry;
    const char *value = newer ? profile_expand(profile, newer, config->instance) : NULL;
    if (value && !means_the_same(setting, value, effective->value))
        profile_complain(profile, winner, true,
                         "%s would override %s (%s, line %u), which is the key for " ENSA2_SWITCH
                         " = TRUE: remove one of them",
                         winner->key, newer->key, newer->file, newer->line);
}

void check_saps_keys(Config *config, Program program) {
    Profile *profile = &config->profile;
    const Entry *ensa2 = NULL;
    for (size_t index = 0; index < profile->count; index++) {
        Entry *entry = &profile->entries[index];
        if (!entry->value)
            continue;
        entry->used |= is_saps_key(entry->key);
        if (strcasecmp(entry->key, ENSA2_SWITCH) == 0)
            ensa2 = entry;
        if (starts_with(entry->key, ENSA2_TABLE_SIZE) && program == PROGRAM_SERVER &&
            !config_find(config, "enque/table_size")->origin)
            profile_complain(profile, entry, true,
                             "%s sizes SAP's table, and enq cannot read that: set enque/table_size",
                             entry->key);
    }
    if (ensa2 && read_boolean(ensa2->value) != 1)
        profile_complain(profile, ensa2, true,
                         "%s: expected TRUE, not \"%.100s\": enq cannot switch the keys under enq/ "
                         "off, so remove this line",
                         ensa2->key, ensa2->value);
    else if (ensa2)
        for (const Setting *setting = settings; setting < settings + setting_count; setting++)
            check_leftover(config, setting);
}
