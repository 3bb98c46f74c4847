// What a running daemon makes of a profile that has changed.
#include "common/config/settings.h"

#include <stdio.h>

static bool is_same_value(const Config *a, const Config *b, size_t index) {
    const Setting *setting = &settings[index];
    ValueReader *read = setting->read;
    size_t size = read == read_bytes                                 ? sizeof(uint64_t)
                  : read == read_milliseconds || read == read_number ? sizeof(uint32_t)
                                                                     : 0;
    if (size > 0) // However it is spelled.
        return memcmp((char *)a + setting->offset, (char *)b + setting->offset, size) == 0;
    if (read == read_hosts)
        return strcasecmp(a->servers, b->servers) == 0;
    return strcmp(a->settings[index].value, b->settings[index].value) == 0;
}

void config_list_changes(const Config *before, const Config *after, Program program, bool live,
                         char *list, size_t size) {
    size_t len = 0;
    *list = '\0';
    for (size_t index = 0; index < setting_count && len < size; index++) {
        const Setting *setting = &settings[index];
        const EffectiveSetting *now = &after->settings[index];
        // A default changes only because another setting does, which is then named.
        bool is_given = before->settings[index].origin || now->origin;
        if (setting->is_live != live || (setting->is_servers && program != PROGRAM_SERVER) ||
            !(is_given || live) || is_same_value(before, after, index))
            continue;
        len += (size_t)snprintf(list + len, size - len, "%s%s%s%s", len ? ", " : "", now->key,
                                live ? " = " : "", live ? now->value : "");
    }
}
