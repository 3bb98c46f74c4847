#include "deploy/enqctl/confirmed_hosts.h"

#include <strings.h>

// The host of `address`, if `given` names it; else NULL.
static char *match(Ctl *ctl, const char *given, const char *address) {
    HostPort parts;
    bool is_named = host_port_split(address, &parts) &&
                    (!strcasecmp(given, parts.host) || !strcasecmp(given, address));
    return is_named ? ctl_format(ctl, "%s", parts.host) : NULL;
}

// The operator may have left a dead host out of -H.
static char *find_in_daemons_lists(Ctl *ctl, const Survey *survey, const char *given) {
    Daemons daemons;
    survey_daemons(survey, &daemons);
    char *name = NULL;
    for (size_t i = 0; i < daemons.count && !name; i++) {
        char *list = ctl_format(ctl, "%s", daemons.items[i].settings->hosts);
        for (const char *address; !name && (address = strtok_r(list, ",", &list));)
            name = match(ctl, given, address);
    }
    return name;
}

ConfirmedHosts parse_confirmed_hosts(Ctl *ctl, const Survey *survey) {
    ConfirmedHosts confirmed = {0};
    char *list = ctl_format(ctl, "%s", option_text(ctl, "--vouch-for", ""));
    for (const char *given; (given = strtok_r(list, ", ", &list));) {
        char *name = find_in_daemons_lists(ctl, survey, given);
        for (size_t i = 0; i < survey->count; i++) {
            char *surveyed = match(ctl, given, survey->hosts[i].address);
            if (surveyed) {
                name = surveyed;
                confirmed.surveyed |= 1U << i;
            }
        }
        if (!name)
            ctl_fail_usage(ctl, "--vouch-for names '%s', which is not one of the server hosts",
                           given);
        if (confirmed.count == SERVER_HOSTS_MAX)
            ctl_fail_usage(ctl, "--vouch-for can name at most %d hosts", SERVER_HOSTS_MAX);
        confirmed.names[confirmed.count++] = name;
    }
    return confirmed;
}
