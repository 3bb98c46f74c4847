// A profile is shared with SAP's other programs, so most unknown keys are no mistake. A near miss
// of one of ours is: ignoring "enq/replicaton" would start a server with a table of its own.
#include "common/base/memory.h"
#include "common/config/settings.h"

#include <ctype.h>

enum {
    KEY_BYTES_MAX = 64,
    MISSPELLING_EDITS_MAX = 2,
    SUGGESTION_EDITS_MAX = 5,
};

static size_t edit_distance(const char *typed, const char *key) {
    size_t len = strlen(key), row[KEY_BYTES_MAX + 1];
    for (size_t at = 0; at <= len; at++)
        row[at] = at;
    for (; *typed; typed++) {
        size_t diagonal = row[0]++;
        for (size_t at = 1; at <= len; at++) {
            size_t replaced = diagonal + (tolower((unsigned char)*typed) != tolower(key[at - 1]));
            diagonal = row[at];
            row[at] = MIN_OF(replaced, MIN_OF(row[at], row[at - 1]) + 1);
        }
    }
    return row[len];
}

static const char *nearest_key(const char *typed, size_t *edits) {
    const char *nearest = NULL;
    *edits = SUGGESTION_EDITS_MAX + 1;
    if (strlen(typed) > KEY_BYTES_MAX)
        return NULL;
    for (const Setting *setting = settings; setting < settings + setting_count; setting++) {
        for (size_t alias = 0; alias < SETTING_KEYS_MAX && setting->keys[alias]; alias++) {
            size_t distance = edit_distance(typed, setting->keys[alias]);
            if (distance < *edits) {
                *edits = distance;
                nearest = setting->keys[alias];
            }
        }
    }
    return nearest;
}

const char *config_suggest(const char *typed) {
    return nearest_key(typed, &(size_t){0});
}

static const char *key_within(const char *line) {
    for (const Setting *setting = settings; setting < settings + setting_count; setting++)
        for (size_t alias = 0; alias < SETTING_KEYS_MAX && setting->keys[alias]; alias++)
            if (strcasestr(line, setting->keys[alias]))
                return setting->keys[alias];
    return NULL;
}

static void report_malformed(Profile *profile, const Entry *entry) {
    bool is_error = !entry->file || key_within(entry->key);
    profile_complain(profile, entry, is_error, "\"%.100s\" is not KEY = VALUE%s", entry->key,
                     is_error ? "" : "; ignored");
}

static void report_unknown(Profile *profile, const Entry *entry) {
    size_t edits = 0;
    const char *nearest = nearest_key(entry->key, &edits);
    bool is_error = !entry->file || edits <= MISSPELLING_EDITS_MAX;
    if (!is_error &&
        (strncasecmp(entry->key, "enq/", strlen("enq/")) != 0 || is_in_saps_groups(entry->key)))
        return;
    profile_complain(profile, entry, is_error, "%.100s is not a setting%s%s", entry->key,
                     is_error ? "" : " of enq; ignored",
                     nearest ? profile_format(profile, "; did you mean %s?", nearest) : "");
}

void report_unused_entries(Profile *profile) {
    for (size_t index = 0; index < profile->count; index++) {
        const Entry *entry = &profile->entries[index];
        if (!entry->value)
            report_malformed(profile, entry);
        else if (!entry->used)
            report_unknown(profile, entry);
    }
}
