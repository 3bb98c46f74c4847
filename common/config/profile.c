#include "common/config/profile.h"

#include "common/base/limits.h"
#include "common/base/memory.h"
#include "common/base/text.h"

#include <ctype.h>
#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

static char *copy_string(Profile *profile, Bytes text) {
    char *copy = arena_allocate(&profile->arena, text.len + 1);
    if (text.len > 0)
        memcpy(copy, text.data, text.len);
    copy[text.len] = '\0';
    return copy;
}

char *profile_format(Profile *profile, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    char *text = arena_vformat(&profile->arena, format, arguments);
    va_end(arguments);
    return text;
}

void profile_complain(Profile *profile, const Entry *entry, bool is_error, const char *format,
                      ...) {
    bool is_first_error = is_error && !profile->has_error;
    profile->has_error |= is_error;
    if (++profile->problem_count > PROFILE_PROBLEMS_MAX && !is_first_error)
        return;

    va_list arguments;
    va_start(arguments, format);
    const char *text = arena_vformat(&profile->arena, format, arguments);
    va_end(arguments);
    if (entry && entry->file)
        text = profile_format(profile, "%s, line %u: %s", entry->file, entry->line, text);

    Buffer printable = {0};
    text_append_printable(&printable, bytes_of_string(text));
    Problem *problem = arena_allocate(&profile->arena, sizeof *problem);
    *problem = (Problem){copy_string(profile, buffer_bytes(&printable)), is_error, NULL};
    buffer_free(&printable);
    *(profile->last_problem ? &profile->last_problem->next : &profile->problems) = problem;
    profile->last_problem = problem;
}

static char *trim(char *text) {
    while (isspace((unsigned char)*text))
        text++;
    for (size_t len = strlen(text); len > 0 && isspace((unsigned char)text[len - 1]); len--)
        text[len - 1] = '\0';
    return text;
}

// Where the `=` is, or NULL unless one word of visible ASCII stands before it.
static char *find_equals_sign(char *line) {
    char *at = line;
    while (*at > ' ' && *at <= '~' && *at != '=')
        at++;
    char *sign = at + strspn(at, " \t");
    return at > line && *sign == '=' ? sign : NULL;
}

static void add_entry(Profile *profile, char *text, const char *file, unsigned line) {
    Entry entry = {.key = text, .file = file, .line = line};
    char *sign = find_equals_sign(text);
    if (sign) {
        *sign = '\0';
        entry.key = trim(text);
        entry.value = trim(sign + 1);
    }
    bool is_full = (profile->count & (profile->count - 1)) == 0; // It doubles.
    if (is_full)
        profile->entries =
            reallocate(profile->entries, MAX_OF(profile->count * 2, 1) * sizeof entry);
    profile->entries[profile->count++] = entry;
}

void profile_add_argument(Profile *profile, const char *argument) {
    add_entry(profile, trim(copy_string(profile, bytes_of_string(argument))), NULL, 0);
}

void profile_add_text(Profile *profile, const char *file, Bytes text) {
    if (text.len > 0 && memchr(text.data, '\0', text.len)) {
        profile_complain(profile, NULL, true,
                         "%s has NUL bytes, as UTF-16 does: save it as UTF-8 text", file);
        return;
    }
    file = copy_string(profile, bytes_of_string(file));
    char *next = copy_string(profile, text);
    for (unsigned number = 1; *next; number++) {
        next += text_byte_order_mark_len(next);
        char *line = next, *end = line + strcspn(line, "\r\n");
        next = end + (end[0] == '\r' && end[1] == '\n' ? 2 : *end != '\0');
        *end = '\0';
        line = trim(line);
        if (*line && *line != '#')
            add_entry(profile, line, file, number);
    }
}

static int read_file(const char *file, Buffer *content) {
    FILE *stream = fopen(file, "re");
    if (!stream)
        return errno;
    size_t capacity = PROFILE_BYTES_MAX + 1;
    content->len = fread(buffer_reserve(content, capacity), 1, capacity, stream);
    int error = ferror(stream) ? errno : 0;
    fclose(stream);
    return error;
}

void profile_add_file(Profile *profile, const char *file, bool optional) {
    Buffer content = {0};
    int error = read_file(file, &content);
    if (!error && content.len == 0) {
        profile->empty_files++;
        profile_complain(profile, NULL, false, "pf: %s is empty", file);
    }
    if (error && !(optional && error == ENOENT))
        profile_complain(profile, NULL, true, "pf: cannot read %s: %s", file, strerror(error));
    else if (content.len > PROFILE_BYTES_MAX)
        profile_complain(profile, NULL, true, "pf: %s is larger than %d bytes", file,
                         PROFILE_BYTES_MAX);
    else
        profile_add_text(profile, file, buffer_bytes(&content));
    buffer_free(&content);
}

void profile_free(Profile *profile) {
    free(profile->entries);
    arena_free(&profile->arena);
    *profile = (Profile){0};
}

typedef struct {
    Profile *profile;
    const Entry *entry;
    char instance[16];
    unsigned variables;
    Buffer out;
} Expansion;

static bool is_named(const char *key, Bytes name) {
    return strncasecmp(key, (const char *)name.data, name.len) == 0 && key[name.len] == '\0';
}

static const char *look_up(Expansion *expansion, Bytes name) {
    for (size_t index = expansion->profile->count; index-- > 0;) {
        Entry *entry = &expansion->profile->entries[index];
        if (entry->value && is_named(entry->key, name)) {
            entry->used = true;
            return entry->value;
        }
    }
    if (is_named("SAPSYSTEM", name))
        return expansion->instance;
    return is_named("DIR_SEP", name) ? "/" : NULL;
}

static bool refuse(Expansion *expansion, const char *cause) {
    profile_complain(expansion->profile, expansion->entry, true, "%s: %s", expansion->entry->key,
                     cause);
    return false;
}

static bool expand(Expansion *expansion, const char *text);

static bool expand_variable(Expansion *expansion, Bytes name) {
    if (++expansion->variables > VALUE_VARIABLES_MAX)
        return refuse(expansion, "it has too many variables, or one that refers to itself");
    const char *value = look_up(expansion, name);
    if (value)
        return expand(expansion, value);
    return refuse(expansion, profile_format(expansion->profile,
                                            "$(%.*s) is not defined: define it in the profile or "
                                            "on the command line",
                                            (int)MIN_OF(name.len, 100), name.data));
}

static bool expand(Expansion *expansion, const char *text) {
    while (*text) {
        if (text[0] == '$' && text[1] == '(') {
            const char *end = strchr(text, ')');
            if (!end)
                return refuse(expansion, "a $( lacks its )");
            if (!expand_variable(expansion, bytes_of(text + 2, end - text - 2)))
                return false;
            text = end + 1;
        } else if (text[0] == '$' && text[1] == '$') {
            buffer_append(&expansion->out, expansion->instance, strlen(expansion->instance));
            text += 2;
        } else {
            buffer_append(&expansion->out, text++, 1);
        }
        if (expansion->out.len > VALUE_BYTES_MAX)
            return refuse(expansion, "the value is too long");
    }
    return true;
}

const char *profile_expand(Profile *profile, const Entry *entry, unsigned instance) {
    Expansion expansion = {.profile = profile, .entry = entry};
    snprintf(expansion.instance, sizeof expansion.instance, "%02u", instance);
    const char *value = expand(&expansion, entry->value)
                            ? copy_string(profile, buffer_bytes(&expansion.out))
                            : NULL;
    buffer_free(&expansion.out);
    return value;
}
