#include "deploy/enqctl/inspect/query.h"

#include "common/base/memory.h"

enq_client *inspect_connect(Ctl *ctl) {
    enq_client *client = ctl_connect(ctl, NULL);
    enq_result result = enq_ping(client);
    if (result != ENQ_LIMIT_EXCEEDED) {
        ctl_check(ctl, result);
        return client;
    }
    enq_close(client, 0);
    return ctl_observe_serving(ctl);
}

enq_result inspect_start(enq_client *client, Enq__InspectRequest command, enq_call *call) {
    Enq__Request request = ENQ__REQUEST__INIT;
    request.body_case = ENQ__REQUEST__BODY_INSPECT;
    request.inspect = &command;
    return raw_start(client, &request, 0, call);
}

// Every call has the client's timeout, so only a signal can leave it pending.
static enq_result await_call(enq_client *client, enq_call call) {
    enq_result result;
    while ((result = enq_wait(client, call, -1)) == ENQ_PENDING)
        continue;
    return result;
}

enq_result inspect_call(enq_client *client, Enq__InspectRequest command) {
    enq_call call = 0;
    enq_result result = inspect_start(client, command, &call);
    return result == ENQ_OK ? await_call(client, call) : result;
}

const Enq__InspectReply *inspect_reply(void) {
    REQUIRE(raw_last_reply()->detail->inspect != NULL);
    return raw_last_reply()->detail->inspect;
}

Enq__Pattern *parse_pattern(const char *text, Arena *arena) {
    if (!text)
        return NULL;
    bool open_start = text[0] == '*';
    Bytes copy = arena_copy(arena, bytes_of(text, strlen(text) + 1));
    char *rest = (char *)copy.data + (open_start || strncmp(text, "\\*", 2) == 0);
    size_t len = strlen(rest);
    bool open_end = len > 0 && rest[len - 1] == '*';
    if (open_end && len > 1 && rest[len - 2] == '\\') {
        rest[--len - 1] = '*';
        open_end = false;
    } else if (strcmp(text, "\\*") == 0) {
        open_end = false;
    }
    Enq__Pattern *pattern = arena_allocate(arena, sizeof *pattern);
    enq__pattern__init(pattern);
    pattern->text = bytes_of(rest, len - open_end);
    pattern->kind = open_start ? (open_end ? ENQ__PATTERN__KIND__PART : ENQ__PATTERN__KIND__SUFFIX)
                    : open_end ? ENQ__PATTERN__KIND__PREFIX
                               : ENQ__PATTERN__KIND__WHOLE;
    return pattern;
}

static const char *operand_or_option(Ctl *ctl, size_t index, const char *name) {
    if (index >= ctl->operand_count)
        return option_text(ctl, name, NULL);
    if (option_given(ctl, name))
        ctl_fail_usage(ctl, "give '%s' or %s, not both", ctl->operands[index], name);
    return ctl->operands[index];
}

Enq__Filter *parse_filter(Ctl *ctl) {
    Enq__Filter *filter = arena_allocate(&ctl->arena, sizeof *filter);
    enq__filter__init(filter);
    const char *argument = operand_or_option(ctl, 1, "--argument");
    filter->name = parse_pattern(operand_or_option(ctl, 0, "--name"), &ctl->arena);
    filter->argument = parse_pattern(argument ? parse_argument(ctl, argument) : NULL, &ctl->arena);
    filter->owner = parse_pattern(option_text(ctl, "--owner", NULL), &ctl->arena);
    filter->user = parse_pattern(option_text(ctl, "--user", NULL), &ctl->arena);
    filter->client = parse_pattern(option_text(ctl, "--client", NULL), &ctl->arena);
    filter->host = parse_pattern(option_text(ctl, "--host", NULL), &ctl->arena);
    filter->older_than_s = (option_duration_ms(ctl, "--older-than", 0, INT64_MAX) + 999) / 1000;
    filter->backup = option_given(ctl, "--backup");
    filter->orphan = option_given(ctl, "--orphan");
    return enq__filter__get_packed_size(filter) > 0 ? filter : NULL;
}

const char *list_pages(enq_client *client, Enq__Filter *filter, PageVisit *visit, void *context,
                       enq_result *result) {
    Enq__ListRequest request = ENQ__LIST_REQUEST__INIT;
    request.filter = filter;
    *result = inspect_call(client, INSPECT(LIST, list, &request));
    for (uint64_t table_id = 0; *result == ENQ_OK;) {
        const Enq__ListPage *page = inspect_reply()->list;
        REQUIRE(page && page->n_holders == page->n_rows);
        if (table_id && page->table_id != table_id) {
            *result = ENQ_SESSION_LOST;
            return "the table was replaced during the listing";
        }
        table_id = page->table_id;
        request.cursor = page->cursor;
        enq_call next = 0;
        if (request.cursor &&
            (*result = inspect_start(client, INSPECT(LIST, list, &request), &next)))
            break;
        enq_flush(client);
        bool goes_on = visit(context, page);
        if (next && !goes_on)
            enq_abandon(client, next);
        if (!next || !goes_on)
            return NULL;
        *result = await_call(client, next);
    }
    return last_message(*result);
}
