#include "common/base/duration.h"
#include "common/base/host_port.h"
#include "common/base/memory.h"
#include "common/config/settings.h"

#include <arpa/inet.h>
#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>

#define DIGITS "0123456789"

static bool parse_number(const char *text, uint64_t least, uint64_t most, uint32_t *number) {
    uint64_t value = strtoull(text, NULL, 10);
    if (!*text || text[strspn(text, DIGITS)] || value < least || value > most)
        return false;
    *number = (uint32_t)value;
    return true;
}

const char *read_number(Config *config, const Setting *setting, const char *text, void *field) {
    if (parse_number(text, setting->least, setting->most, field))
        return NULL;
    return profile_format(&config->profile, "a whole number from %" PRIu64 " to %" PRIu64,
                          setting->least, setting->most);
}

typedef bool ParseQuantity(const char *text, const char *bare_unit, double *value);

static bool parse_size(const char *text, const char *bare_unit, double *bytes) {
    static const char *const units[] = {"KB", "MB", "GB"};
    char *unit = NULL;
    *bytes = strtod(text, &unit);
    if (unit != text + strspn(text, DIGITS "."))
        return false;
    unit += strspn(unit, " \t");
    for (size_t i = 0; i < ARRAY_COUNT(units); i++) {
        *bytes *= KIB;
        if (strcasecmp(*unit ? unit : bare_unit, units[i]) == 0)
            return true;
    }
    return false;
}

// A fraction needs its unit, because "64.000" may as well mean 64000.
static bool is_unambiguous(const char *text) {
    size_t whole = strspn(text, DIGITS);
    if (text[whole] != '.')
        return whole > 0;
    size_t fraction = strspn(text + whole + 1, DIGITS);
    return whole > 0 && fraction > 0 && fraction <= 2 && isalpha((uint8_t)text[strlen(text) - 1]);
}

static bool parse_quantity(const Setting *setting, ParseQuantity *parse, const char *text,
                           uint64_t *quantity) {
    double value = 0;
    if (!is_unambiguous(text) || !parse(text, setting->unit, &value) ||
        value < (double)setting->least || value > (double)setting->most)
        return false;
    *quantity = (uint64_t)(value * 2 + 1) / 2;
    return true;
}

const char *read_milliseconds(Config *config, const Setting *setting, const char *text,
                              void *field) {
    uint64_t time_ms = 0;
    if (!parse_quantity(setting, duration_parse, text, &time_ms))
        return profile_format(&config->profile,
                              "a time from %" PRIu64 "ms to %" PRIu64 "min, in " DURATION_UNITS
                              " (%s if no unit is given)",
                              setting->least, setting->most / 60000, setting->unit);
    *(uint32_t *)field = (uint32_t)time_ms;
    return NULL;
}

const char *read_bytes(Config *config, const Setting *setting, const char *text, void *field) {
    if (parse_quantity(setting, parse_size, text, field))
        return NULL;
    return profile_format(&config->profile,
                          "a size from %" PRIu64 "KB to %" PRIu64
                          "GB, in KB, MB or GB (%s if no unit is given)",
                          setting->least / KIB, setting->most / KIB / MIB, setting->unit);
}

static int word_index(const char *const *words, const char *text) {
    for (int index = 0; words[index]; index++)
        if (strcasecmp(words[index], text) == 0)
            return index;
    return -1;
}

const char *read_choice(Config *config, const Setting *setting, const char *text, void *field) {
    int index = word_index(setting->words, text);
    if (index >= 0) {
        *(unsigned *)field = (unsigned)index;
        return NULL;
    }
    const char *list = setting->words[0];
    for (const char *const *word = setting->words + 1; *word; word++)
        list = profile_format(&config->profile, "%s%s%s", list, word[1] ? ", " : " or ", *word);
    return list;
}

int read_boolean(const char *text) {
    static const char *const words[] = {"false", "true", "off", "on", "no", "yes", "0", "1", NULL};
    int index = word_index(words, text);
    return index < 0 ? -1 : index % 2;
}

// SAP's keys for it are booleans.
const char *read_replication(Config *config, const Setting *setting, const char *text,
                             void *field) {
    if (read_boolean(text) >= 0)
        text = read_boolean(text) ? "tcp" : "store";
    return read_choice(config, setting, text, field) ? "tcp (or true) or store (or false)" : NULL;
}

const char *read_text(Config *config, const Setting *setting, const char *text, void *field) {
    (void)config;
    (void)setting;
    if (*text == '"' || *text == '\'')
        return "a value without quotation marks";
    if (strstr(text, " #") || strstr(text, "\t#"))
        return "a value without a comment";
    *(const char **)field = text;
    return NULL;
}

const char *read_path(Config *config, const Setting *setting, const char *text, void *field) {
    if (*text == '~')
        return "a path without ~, which only a shell expands";
    return read_text(config, setting, text, field);
}

static bool is_address_or_name(const char *text) {
    struct in6_addr address;
    if (strchr(text, ':'))
        return inet_pton(AF_INET6, text, &address) == 1;
    if (!text[strspn(text, DIGITS ".")])
        return inet_pton(AF_INET, text, &address) == 1;
    for (const char *at = text; *at; at++)
        if (!isalnum((unsigned char)*at) && !strchr("-._", *at))
            return false;
    return isalnum((unsigned char)*text);
}

// `port` is NULL where the text may not have one.
static bool parse_host(Profile *profile, const char *text, const char **host, uint32_t *port) {
    HostPort parts;
    if (!host_port_split(text, &parts) || !is_address_or_name(parts.host))
        return false;
    if (parts.port && !(port && parse_number(parts.port, 1, UINT16_MAX, port)))
        return false;
    *host = profile_format(profile, "%s", parts.host);
    return true;
}

const char *read_host(Config *config, const Setting *setting, const char *text, void *field) {
    (void)setting;
    return parse_host(&config->profile, text, field, NULL)
               ? NULL
               : "a host name or an IP address, without a port";
}

const char *read_hosts(Config *config, const Setting *setting, const char *text, void *field) {
    (void)setting;
    static const char separators[] = ", \t";
    HostList hosts = {0};
    char *rest = NULL;
    char *item = strtok_r(profile_format(&config->profile, "%s", text), separators, &rest);
    for (; item; item = strtok_r(NULL, separators, &rest), hosts.count++) {
        size_t at = hosts.count;
        if (at == SERVER_HOSTS_MAX)
            return profile_format(&config->profile, "at most %d hosts", SERVER_HOSTS_MAX);
        hosts.ports[at] = config->server_port;
        if (!parse_host(&config->profile, item, &hosts.names[at], &hosts.ports[at]))
            break;
        for (size_t earlier = 0; earlier < at; earlier++)
            if (strcasecmp(hosts.names[earlier], hosts.names[at]) == 0 &&
                hosts.ports[earlier] == hosts.ports[at])
                return "each host once";
    }
    if (item || hosts.count == 0)
        return "HOST or HOST:PORT, or several separated by commas";
    *(HostList *)field = hosts;
    return NULL;
}
