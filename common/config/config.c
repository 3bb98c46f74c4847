#include "common/base/host_port.h"
#include "common/base/memory.h"
#include "common/config/settings.h"

#include <stdio.h>
#include <stdlib.h>

#define PROFILE_PREFIX "pf="
#define DEFAULT_PROFILE "DEFAULT.PFL"

bool config_is_assignment(const char *argument) {
    const char *sign = strchr(argument, '=');
    return sign && sign != argument && *argument != '-';
}

static bool names_setting(const char *key, const Setting *setting) {
    for (size_t alias = 0; alias < SETTING_KEYS_MAX && setting->keys[alias]; alias++)
        if (strcasecmp(key, setting->keys[alias]) == 0)
            return true;
    return false;
}

const EffectiveSetting *config_find(const Config *config, const char *key) {
    for (size_t index = 0; index < setting_count; index++)
        if (names_setting(key, &settings[index]))
            return &config->settings[index];
    return NULL;
}

static const Entry *winning_entry(Profile *profile, const Setting *setting) {
    const Entry *winner = NULL;
    for (size_t index = 0; index < profile->count; index++) {
        Entry *entry = &profile->entries[index];
        if (!entry->value || !names_setting(entry->key, setting))
            continue;
        if (winner && entry->file && entry->file == winner->file &&
            strcasecmp(entry->value, winner->value) != 0)
            profile_complain(profile, entry, false, "%s overrides line %u", entry->key,
                             winner->line);
        entry->used = true;
        winner = entry;
    }
    return winner;
}

// `name` in the directory of `file`.
static const char *beside(Profile *profile, const char *file, const char *name) {
    const char *slash = strrchr(file, '/');
    if (!slash || *name == '/')
        return name;
    return profile_format(profile, "%.*s/%s", (int)(slash - file), file, name);
}

// Returns the value that now counts, or NULL if the default must.
static const char *apply_entry(Config *config, const Setting *setting, const Entry *entry,
                               void *field) {
    Profile *profile = &config->profile;
    const char *text = profile_expand(profile, entry, config->instance);
    if (!text || (!*text && setting->may_be_empty))
        return NULL;
    const char *expected = *text ? setting->read(config, setting, text, field) : "a value";
    if (expected) {
        profile_complain(profile, entry, true, "%s: expected %s, not \"%.100s\"%s", entry->key,
                         expected, text,
                         strchr(text, '#') ? " (a comment needs its own line)" : "");
        return NULL;
    }
    if (setting->read == read_path && entry->file)
        text = *(const char **)field = beside(profile, entry->file, text);
    return setting->words ? setting->words[*(unsigned *)field] : text;
}

static const char *apply_default(Config *config, Program program, const Setting *setting,
                                 void *field) {
    const char *text = setting->derived_default ? setting->derived_default(config, program)
                                                : setting->fixed_default;
    if (text && (setting->read == read_path || setting->read == read_text))
        *(const char **)field = text; // It comes from the machine, whatever that looks like.
    else if (text)
        REQUIRE(setting->read(config, setting, text, field) == NULL);
    return text ? text : "";
}

static EffectiveSetting resolve(Config *config, Program program, const Setting *setting) {
    void *field = (char *)config + setting->offset;
    const Entry *entry = winning_entry(&config->profile, setting);
    const char *value = entry ? apply_entry(config, setting, entry, field) : NULL;
    if (value)
        return (EffectiveSetting){setting->keys[0], value, setting->meaning, entry};
    value = apply_default(config, program, setting, field);
    return (EffectiveSetting){setting->keys[0], value, setting->meaning, NULL};
}

static const Entry *origin_of(const Config *config, const char *key) {
    return config_find(config, key)->origin;
}

const char *config_hosts_for_clients(const Config *config) {
    bool is_alone = config->replication == REPLICATION_STORE && config->hosts.count == 1;
    return origin_of(config, "enq/serverhost") && !is_alone ? config->servers : NULL;
}

static void complain_if(Config *config, bool condition, bool is_error, const char *key,
                        const char *cause) {
    if (condition)
        profile_complain(&config->profile, origin_of(config, key), is_error, "%s: %s", key, cause);
}

static void check_combinations(Config *config, Program program) {
    bool has_store = config->replication == REPLICATION_STORE;
    complain_if(config, config->lease_ms > config->max_lease_ms, true, "enq/lease",
                "it is longer than enq/max_lease");
    complain_if(config, !has_store && config->server_port == config->replicator_port, true,
                "enq/replicatorport", "it must differ from enq/serverport");
    complain_if(config, has_store && config->arbiter != ARBITER_NONE, true, "enq/arbiter",
                "an arbiter needs enq/replication = tcp");
    complain_if(config, config->arbiter == ARBITER_ETCD && !config->etcd_endpoints, true,
                "enq/etcd/endpoints", "enq/arbiter = etcd needs it");
    complain_if(config, !config->etcd_tls.cert != !config->etcd_tls.key, true, "enq/etcd/cert",
                "it goes together with enq/etcd/cert_key");
    complain_if(config, strcmp(config->store, config->backup_file) == 0, true, "enque/backup_file",
                "it must differ from enq/store");

    const TlsFiles *tls = &config->tls;
    const char *missing = !tls->ca ? "enq/tls/ca" : !tls->cert ? "enq/tls/cert" : "enq/tls/key";
    complain_if(config, (tls->ca || tls->cert || tls->key) && !(tls->ca && tls->cert && tls->key),
                true, missing, "it is missing; TLS needs ca, cert and key, or enq/tls/dir");
    if (program != PROGRAM_SERVER)
        return;
    complain_if(config, has_store && config->hosts.count > 1 && !origin_of(config, "enq/store"),
                false, "enq/serverhost",
                "it names several hosts, but this server has a store of its own, so each would "
                "grant the same locks: set enq/replication = tcp, or share enq/store");
    complain_if(
        config, origin_of(config, "SAPSYSTEM") && config->instance != config->server_instance,
        false, "enq/serverinst", "it differs from SAPSYSTEM, and decides the default ports");
}

static const char *server_list(Config *config) {
    const char *list = "";
    for (size_t index = 0; index < config->hosts.count; index++) {
        char server[HOST_PORT_TEXT_BYTES];
        host_port_format(server, sizeof server, config->hosts.names[index],
                         config->hosts.ports[index]);
        list = profile_format(&config->profile, "%s%s%s", list, index ? "," : "", server);
    }
    return list;
}

Config *config_from_profile(Program program, Profile profile) {
    Config *config = allocate_zeroed(sizeof *config);
    config->profile = profile;
    config->setting_count = setting_count;
    config->settings = allocate_zeroed(setting_count * sizeof *config->settings);
    for (size_t index = 0; index < setting_count; index++)
        config->settings[index] = resolve(config, program, &settings[index]);
    config->servers = server_list(config);
    if (config->security == SECURITY_NONE)
        config->tls = (TlsFiles){0};
    if (!config->profile.has_error)
        check_combinations(config, program);
    check_saps_keys(config, program);
    report_unused_entries(&config->profile);
    return config;
}

static const char *profile_path(const char *argument) {
    size_t len = strlen(PROFILE_PREFIX);
    return strncasecmp(argument, PROFILE_PREFIX, len) == 0 ? argument + len : NULL;
}

Config *config_load(Program program, const char *const *arguments, size_t count) {
    Profile profile = {0};
    const char *file = NULL;
    for (size_t index = 0; index < count; index++)
        if (profile_path(arguments[index]))
            file = profile_path(arguments[index]);
    if (file) {
        const char *defaults = beside(&profile, file, DEFAULT_PROFILE);
        if (strcmp(defaults, file) != 0)
            profile_add_file(&profile, defaults, true);
        profile_add_file(&profile, file, false);
    }
    for (size_t index = 0; index < count; index++)
        if (!profile_path(arguments[index]))
            profile_add_argument(&profile, arguments[index]);
    return config_from_profile(program, profile);
}

void config_free(Config *config) {
    if (!config)
        return;
    profile_free(&config->profile);
    free(config->settings);
    free(config);
}

bool config_report(const Config *config, const char *program_name) {
    const Profile *profile = &config->profile;
    for (const Problem *problem = profile->problems; problem; problem = problem->next)
        fprintf(stderr, "%s: %s%s\n", program_name,
                problem->is_error ? "" : "warning: ", problem->message);
    if (profile->problem_count > PROFILE_PROBLEMS_MAX)
        fprintf(stderr, "%s: there are %zu problems in all\n", program_name,
                profile->problem_count);
    return !profile->has_error;
}
