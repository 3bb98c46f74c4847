#include "common/listing/filter.h"

#include "common/base/limits.h"
#include "common/base/memory.h"
#include "common/base/text.h"

static const char *pattern_problem(const Enq__Pattern *pattern) {
    if (!pattern)
        return NULL;
    if ((unsigned)pattern->kind > ENQ__PATTERN__KIND__PART)
        return "a pattern is of an unknown kind";
    if (pattern->text.len > PATTERN_BYTES_MAX)
        return "a pattern is longer than any argument can be";
    return text_is_valid(pattern->text) ? NULL : "a pattern is not valid UTF-8 without NUL";
}

const char *filter_problem(const Enq__Filter *filter) {
    if (!filter)
        return NULL;
    if (filter->n_anywhere > FILTER_WORDS_MAX)
        return "a search has at most 8 words";
    const Enq__Pattern *fields[] = {filter->name, filter->argument, filter->owner,
                                    filter->user, filter->client,   filter->host};
    const char *problem = NULL;
    for (size_t i = 0; i < ARRAY_COUNT(fields) && !problem; i++)
        problem = pattern_problem(fields[i]);
    for (size_t i = 0; i < filter->n_anywhere && !problem; i++)
        problem = pattern_problem(filter->anywhere[i]);
    return problem;
}

Bytes without_padding(Bytes argument) {
    while (argument.len > 0 && argument.data[argument.len - 1] == ' ')
        argument.len--;
    return argument;
}

static bool matches(const Enq__Pattern *pattern, Bytes text) {
    if (!pattern)
        return true;
    Bytes wanted = pattern->text;
    if (pattern->kind == ENQ__PATTERN__KIND__WHOLE || wanted.len > text.len)
        return bytes_equal(wanted, text);
    if (wanted.len == 0)
        return true;
    if (pattern->kind == ENQ__PATTERN__KIND__PART)
        return memmem(text.data, text.len, wanted.data, wanted.len) != NULL;
    size_t start = pattern->kind == ENQ__PATTERN__KIND__SUFFIX ? text.len - wanted.len : 0;
    return memcmp(text.data + start, wanted.data, wanted.len) == 0;
}

static bool argument_matches(const Enq__Pattern *pattern, Bytes argument) {
    if (!pattern)
        return true;
    argument = without_padding(argument);
    // Blanks at the pattern's end also match the padding, if the rest reaches up to it.
    Enq__Pattern up_to_padding = *pattern;
    up_to_padding.text = without_padding(pattern->text);
    if (up_to_padding.text.len == pattern->text.len)
        return matches(pattern, argument);
    bool anchored =
        pattern->kind == ENQ__PATTERN__KIND__WHOLE || pattern->kind == ENQ__PATTERN__KIND__PREFIX;
    up_to_padding.kind = anchored ? ENQ__PATTERN__KIND__WHOLE : ENQ__PATTERN__KIND__SUFFIX;
    return matches(pattern, argument) || matches(&up_to_padding, argument);
}

static bool owner_matches(const Enq__Pattern *pattern, const FilterSubject *subject) {
    return !pattern || (subject->owner.len > 0 && matches(pattern, subject->owner)) ||
           (subject->update_owner.len > 0 && matches(pattern, subject->update_owner));
}

static bool label_matches(const Enq__Pattern *pattern, Bytes labels, LabelField field) {
    return !pattern || matches(pattern, label_of(labels, field));
}

static bool matches_anywhere(const Enq__Pattern *pattern, const FilterSubject *subject) {
    if (matches(pattern, subject->name) || argument_matches(pattern, subject->argument) ||
        owner_matches(pattern, subject))
        return true;
    // Unpacking the labels is the slow part, and seldom needed.
    Enq__Pattern part = {.text = pattern->text, .kind = ENQ__PATTERN__KIND__PART};
    if (!matches(&part, subject->labels))
        return false;
    for (LabelField field = LABEL_USER; field <= LABEL_PROCESS; field++)
        if (label_matches(pattern, subject->labels, field))
            return true;
    return false;
}

static bool has_every_word(const Enq__Filter *filter, const FilterSubject *subject) {
    for (size_t i = 0; i < filter->n_anywhere; i++)
        if (!matches_anywhere(filter->anywhere[i], subject))
            return false;
    return true;
}

bool filter_matches(const Enq__Filter *filter, const FilterSubject *subject) {
    return !filter || (matches(filter->name, subject->name) &&
                       argument_matches(filter->argument, subject->argument) &&
                       owner_matches(filter->owner, subject) &&
                       label_matches(filter->user, subject->labels, LABEL_USER) &&
                       label_matches(filter->client, subject->labels, LABEL_CLIENT) &&
                       label_matches(filter->host, subject->labels, LABEL_HOST) &&
                       has_every_word(filter, subject));
}
