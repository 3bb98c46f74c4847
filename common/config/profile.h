// The syntax of SAP's profiles: `key = value` lines, with `$(key)` and `$$` in values.
// It knows no particular key but SAPSYSTEM.
#pragma once

#include "common/base/arena.h"

typedef struct {
    const char *key;   // As written; letter case does not matter.
    const char *value; // Not expanded. NULL on a malformed line, whose text is then `key`.
    const char *file;  // NULL for the command line.
    unsigned line;
    bool used; // Something has read it.
} Entry;

typedef struct Problem Problem;
struct Problem {
    const char *message; // Printable, and starts with the file and line.
    bool is_error;       // Otherwise a warning.
    Problem *next;
};

// A zeroed Profile is empty and ready. Later entries win over earlier ones.
typedef struct {
    Entry *entries;
    size_t count;
    Problem *problems, *last_problem;
    size_t problem_count;
    unsigned empty_files;
    bool has_error;
    Arena arena;
} Profile;

void profile_add_text(Profile *profile, const char *file, Bytes text);
// A file that cannot be read is an error, unless it is `optional` and does not exist.
void profile_add_file(Profile *profile, const char *file, bool optional);
void profile_add_argument(Profile *profile, const char *argument);
void profile_free(Profile *profile);

// The value with its variables replaced, or NULL after reporting an error.
const char *profile_expand(Profile *profile, const Entry *entry, unsigned instance);

// Records a problem; `entry` says where, and may be NULL.
__attribute__((format(printf, 4, 5))) void profile_complain(Profile *profile, const Entry *entry,
                                                            bool is_error, const char *format, ...);
// A string that lasts as long as the profile.
__attribute__((format(printf, 2, 3))) char *profile_format(Profile *profile, const char *format,
                                                           ...);
