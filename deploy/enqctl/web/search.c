#include "deploy/enqctl/web/search.h"

#include "common/base/duration.h"
#include "common/listing/answer.h"

#include <stdlib.h>

// NULL if it is empty.
static const char *field(HttpRequest *request, const char *name) {
    const char *value = request_parameter(request, name);
    return value && *value ? value : NULL;
}

static const char *key_text(HttpRequest *request, const char *name, Arena *arena) {
    const char *text = field(request, name);
    return text && field(request, "generic") ? with_wildcards(text, arena) : text;
}

// Takes the next word off the text, with the blanks around it. NULL if there is none.
static const char *take_word(const char **text, Arena *arena) {
    const char *start = *text ? *text + strspn(*text, " ") : "";
    size_t len = strcspn(start, " ");
    *text = start + len + strspn(start + len, " ");
    char *word = arena_allocate(arena, len + 1);
    *(char *)mempcpy(word, start, len) = 0;
    return len > 0 ? word : NULL;
}

// One word too many is kept, for the server to refuse.
static void read_words(HttpRequest *request, Arena *arena, Enq__Filter *filter) {
    const char *rest = key_text(request, "q", arena), *match = field(request, "match"), *word;
    filter->anywhere = messages_new(FILTER_WORDS_MAX + 1, arena);
    while (filter->n_anywhere <= FILTER_WORDS_MAX && (word = take_word(&rest, arena))) {
        Enq__Pattern *pattern = filter->anywhere[filter->n_anywhere++] = parse_pattern(word, arena);
        if (pattern->kind == ENQ__PATTERN__KIND__WHOLE && match && strcmp(match, "part") == 0)
            pattern->kind = ENQ__PATTERN__KIND__PART;
    }
}

static bool read_number(HttpRequest *request, const char *name, uint64_t *number) {
    const char *digits = field(request, name) ? field(request, name) : "0";
    *number = strtoull(digits, NULL, 10);
    return !digits[strspn(digits, "0123456789")];
}

const char *search_read_list(HttpRequest *request, Arena *arena, Enq__ListRequest *list) {
    Enq__Filter *filter = list->filter = message_new(&enq__filter__descriptor, arena);
    read_words(request, arena, filter);
    filter->name = parse_pattern(field(request, "name"), arena);
    filter->argument = parse_pattern(key_text(request, "argument", arena), arena);
    filter->owner = parse_pattern(field(request, "owner"), arena);
    filter->user = parse_pattern(field(request, "user"), arena);
    filter->client = parse_pattern(field(request, "client"), arena);
    filter->host = parse_pattern(field(request, "host"), arena);
    filter->orphan = field(request, "orphan") != NULL;
    filter->backup = field(request, "backup") != NULL;
    double older_ms = 0;
    if (field(request, "older") && !duration_parse(field(request, "older"), "s", &older_ms))
        return "the age must be seconds, or a time in " DURATION_UNITS " such as 15m or 1h30m";
    filter->older_than_s = (uint64_t)(MIN_OF(older_ms, 0x1p62) + 999) / 1000;
    uint64_t limit = 0;
    if (!read_number(request, "from", &list->cursor) || !read_number(request, "limit", &limit))
        return "'from' and 'limit' must be numbers";
    list->limit = limit ? MIN_OF(limit, LIST_PAGE_ROWS_MAX) : LIST_PAGE_ROWS_MAX;
    return NULL;
}

static bool is_whole(const Enq__Pattern *pattern) {
    return pattern && pattern->kind == ENQ__PATTERN__KIND__WHOLE;
}

bool search_read_key(HttpRequest *request, Arena *arena, Enq__WhyRequest *key) {
    static const char *const others[] = {"owner", "user",   "client", "host",
                                         "older", "orphan", "backup"};
    for (size_t i = 0; i < ARRAY_COUNT(others); i++)
        if (field(request, others[i]))
            return false;
    const char *rest = key_text(request, "q", arena), *word = take_word(&rest, arena);
    const char *name = field(request, "name"), *argument = key_text(request, "argument", arena);
    if (word) { // NAME ARG, and the argument may have blanks.
        if (name || argument || !*rest)
            return false;
        name = word;
        argument = rest;
    }
    // An argument that is given may be empty.
    const Enq__Pattern *patterns[] = {
        parse_pattern(name, arena),
        parse_pattern(argument ? argument : request_parameter(request, "argument"), arena)};
    if (!is_whole(patterns[0]) || !is_whole(patterns[1]))
        return false;
    key->name = patterns[0]->text;
    key->argument = patterns[1]->text;
    return true;
}
