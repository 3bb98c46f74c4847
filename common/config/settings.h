// The table of settings, and how each kind of value is read.
#pragma once

#include "common/config/config.h"

enum {
    SETTING_KEYS_MAX = 3
};

typedef struct Setting Setting;

// Stores the value in `field`, or leaves it alone and returns what was expected instead.
typedef const char *ValueReader(Config *config, const Setting *setting, const char *text,
                                void *field);

// Settings are resolved in the table's order, so a default may follow from the ones above it.
struct Setting {
    const char *keys[SETTING_KEYS_MAX]; // Ours, then SAP's aliases.
    ValueReader *read;
    size_t offset; // In Config.
    const char *meaning;
    const char *fixed_default;
    const char *(*derived_default)(Config *config, Program program);
    uint64_t least, most;
    const char *const *words; // Of a choice, in its enum's order, then NULL.
    const char *unit;         // Of a number given without one.
    bool may_be_empty;        // Which means the default.
    bool is_live;             // A reload changes it.
    bool is_servers;          // A replicator does not use it.
};

extern const Setting settings[];
extern const size_t setting_count;

ValueReader read_number, read_milliseconds, read_bytes, read_choice, read_replication, read_text,
    read_path, read_host, read_hosts;

// 1 or 0 for SAP's words for true and false, or else -1.
int read_boolean(const char *text);

// Marks SAP's own keys as used, and reports those that enq would misread.
void check_saps_keys(Config *config, Program program);
// SAP has many keys under these prefixes.
bool is_in_saps_groups(const char *key);
// Reports every entry that no setting has used and that looks like a mistake.
void report_unused_entries(Profile *profile);
