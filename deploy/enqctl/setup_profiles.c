#include "deploy/enqctl/setup_profiles.h"

#include "common/net/address.h"
#include "deploy/enqctl/frame/output.h"
#include "deploy/enqctl/setup_files.h"

#define HOSTS_KEY "enq/serverhost"
#define ADDRESSES_KEY "setup/addresses"

// Its index, or else the count.
static size_t find_host(const HostList *hosts, const char *name) {
    size_t at = 0;
    while (at < hosts->count && strcasecmp(hosts->names[at], name) != 0)
        at++;
    return at;
}

static HostList hosts_without(const HostList *hosts, const HostList *others) {
    HostList rest = {0};
    for (size_t index = 0; index < hosts->count; index++)
        if (find_host(others, hosts->names[index]) == others->count)
            rest.names[rest.count++] = hosts->names[index];
    return rest;
}

// `what` names the list in an error. The names last until the program ends.
static void add_hosts(Ctl *ctl, HostList *hosts, const char *what, const char *text) {
    Config *parsed =
        config_load(PROGRAM_TOOL, &(const char *){ctl_format(ctl, HOSTS_KEY "=%s", text)}, 1);
    HostList more = parsed->hosts;
    bool is_valid = !parsed->profile.has_error;
    for (size_t index = 0; is_valid && index < more.count; index++) {
        size_t at = find_host(hosts, more.names[index]);
        is_valid = at < SERVER_HOSTS_MAX && more.ports[index] == parsed->server_port;
        if (is_valid && at == hosts->count)
            hosts->names[hosts->count++] = ctl_format(ctl, "%s", more.names[index]);
    }
    config_free(parsed);
    if (!is_valid)
        ctl_fail_usage(ctl,
                       "%s: expected at most %d host names or addresses, without ports, not %s",
                       what, SERVER_HOSTS_MAX, text);
}

static const char *join_hosts(Ctl *ctl, const HostList *hosts) {
    const char *list = "";
    for (size_t index = 0; index < hosts->count; index++)
        list = ctl_format(ctl, "%s%s%s", list, index ? "," : "", hosts->names[index]);
    return list;
}

static void add_first_settings(Ctl *ctl, Profile *profile, const HostList *hosts) {
    bool is_trial = host_is_loopback(hosts->names[0]); // All on one machine, and as any user.
    bool is_alone = hosts->count == 1 && ctl->config->arbiter == ARBITER_NONE;
    profile_add_argument(profile, is_alone ? "enq/replication=store" : "enq/replication=tcp");
    if (!is_trial)
        profile_add_argument(profile, "enq/state_root=/var/lib/enq");
}

static void read_saved(Ctl *ctl, const char *path, Profile *profile, HostList *hosts,
                       HostList *addresses) {
    profile_add_file(profile, path, false);
    for (const Entry *entry = profile->entries; entry < profile->entries + profile->count;
         entry++) {
        if (entry->value && strcasecmp(entry->key, HOSTS_KEY) == 0)
            add_hosts(ctl, hosts, path, entry->value);
        if (entry->value && strcasecmp(entry->key, ADDRESSES_KEY) == 0)
            add_hosts(ctl, addresses, path, entry->value);
    }
}

// A pf=PROFILE may found a cluster. Later it is some host's old copy, and must change nothing.
static bool is_given(const ClusterPlan *plan, const EffectiveSetting *setting) {
    return setting->origin && (plan->is_new || !setting->origin->file);
}

// Returns those that it removed.
static HostList remove_hosts(Ctl *ctl, HostList *hosts) {
    HostList unwanted = {0};
    for (size_t index = 0; index < ctl->given_count; index++)
        if (strcmp(ctl->given[index].option->name, "--remove") == 0)
            add_hosts(ctl, &unwanted, "--remove", ctl->given[index].value);
    HostList unknown = hosts_without(&unwanted, hosts);
    if (unknown.count > 0)
        ctl_fail_usage(ctl, "--remove: %s is not one of the cluster's hosts (%s)", unknown.names[0],
                       join_hosts(ctl, hosts));
    HostList before = *hosts;
    *hosts = hosts_without(hosts, &unwanted);
    return hosts_without(&before, hosts);
}

static void read_command_line(Ctl *ctl, ClusterPlan *plan, HostList *hosts) {
    const EffectiveSetting *given_hosts = config_find(ctl->config, HOSTS_KEY);
    if (is_given(plan, given_hosts)) {
        hosts->count = 0;
        add_hosts(ctl, hosts, HOSTS_KEY, given_hosts->value);
    }
    for (size_t index = 0; index < ctl->operand_count; index++)
        add_hosts(ctl, hosts, "HOST", ctl->operands[index]);
    if (option_given(ctl, "--address"))
        add_hosts(ctl, &plan->addresses, "--address", option_text(ctl, "--address", ""));
}

// Servers with a store each would grant the same locks, and an arbiter needs replicators.
static bool outgrows_store(Ctl *ctl, const ClusterPlan *plan, const char *saved,
                           const HostList *hosts) {
    Config *before =
        config_load(PROGRAM_SERVER, &(const char *){ctl_format(ctl, "pf=%s", saved)}, 1);
    bool is_shared = config_find(before, "enq/store")->origin ||
                     is_given(plan, config_find(ctl->config, "enq/store"));
    bool outgrows = before->replication == REPLICATION_STORE &&
                    ((hosts->count > 1 && !is_shared) || ctl->config->arbiter != ARBITER_NONE);
    config_free(before);
    return outgrows && !is_given(plan, config_find(ctl->config, "enq/replication"));
}

ClusterPlan plan_cluster(Ctl *ctl, const char *folder) {
    const char *saved = ctl_format(ctl, "%s/" SHARED_PROFILE, folder);
    ClusterPlan plan = {.is_new = !setup_file_exists(saved)};
    HostList hosts = {0};
    Profile profile = {0};
    if (!plan.is_new)
        read_saved(ctl, saved, &profile, &hosts, &plan.addresses);
    HostList before = hosts, replaced = remove_hosts(ctl, &hosts);
    read_command_line(ctl, &plan, &hosts);
    HostList kept = hosts_without(&hosts, &replaced);
    plan.removed = hosts_without(&before, &kept);
    if (hosts.count == 0 && !plan.is_new)
        ctl_fail_usage(ctl, "a cluster needs at least one host");
    if (hosts.count == 0)
        ctl_fail_usage(ctl, "there is no %s yet: name the hosts where a server may run", saved);
    if (plan.is_new)
        add_first_settings(ctl, &profile, &hosts);
    plan.leaves_store = !plan.is_new && outgrows_store(ctl, &plan, saved, &hosts);
    if (plan.leaves_store)
        profile_add_argument(&profile, "enq/replication=tcp");
    for (size_t index = 0; index < ctl->config->setting_count; index++) {
        const EffectiveSetting *setting = &ctl->config->settings[index];
        if (is_given(&plan, setting) && !strstr(setting->key, "/tls/"))
            profile_add_argument(&profile, ctl_format(ctl, "%s=%s", setting->key, setting->value));
    }
    profile_add_argument(&profile, ctl_format(ctl, HOSTS_KEY "=%s", join_hosts(ctl, &hosts)));

    config_free(ctl->config);
    plan.config = ctl->config = config_from_profile(PROGRAM_SERVER, profile);
    if (!config_report(plan.config, ctl->program_name))
        ctl_fail_usage(ctl, "nothing was written");
    return plan;
}

void write_shared_profile(Ctl *ctl, const ClusterPlan *plan, const char *folder) {
    const char *text =
        "# The cluster's settings. `enqctl setup KEY=VALUE` changes them and writes\n"
        "# this file anew, so put your own lines in " OWN_PROFILE ".\n";
    for (size_t index = 0; index < plan->config->setting_count; index++) {
        const EffectiveSetting *setting = &plan->config->settings[index];
        if (setting->origin)
            text = ctl_format(ctl, "%s%s = %s\n", text, setting->key, setting->origin->value);
    }
    if (plan->addresses.count > 0)
        text =
            ctl_format(ctl, "%s" ADDRESSES_KEY " = %s\n", text, join_hosts(ctl, &plan->addresses));
    setup_write_file(ctl, folder, SHARED_PROFILE, bytes_of_string(text));
}

// A host's own name often resolves to loopback there, and a floating address comes and goes.
static const char *listen_address(const ClusterPlan *plan, const char *host) {
    if ((address_parse(host, 0, &(Address){0}) && plan->addresses.count == 0) ||
        host_is_loopback(host))
        return host;
    return "::"; // Every address, of IPv4 too.
}

void write_own_profile(Ctl *ctl, const ClusterPlan *plan, const char *host, const char *folder) {
    const char *text = "# Settings here win over those in " SHARED_PROFILE ".\n"
                       "# A relative path starts at this file's directory.\n"
                       "enq/tls/dir = .\n";
    if (host && !config_find(plan->config, "enq/listen")->origin)
        text = ctl_format(ctl, "%senq/listen = %s\n", text, listen_address(plan, host));
    setup_write_file(ctl, folder, OWN_PROFILE, bytes_of_string(text));
}
