// Listing the table, a page at a time.
#include "proto/libenq/library.h"

// NULL, which matches everything, if the text is empty.
static Enq__Pattern *pattern_for(const char *text, Enq__Pattern *pattern) {
    enq__pattern__init(pattern);
    pattern->text = bytes_of_string(text);
    return pattern->text.len > 0 ? pattern : NULL;
}

enq_result enq_start_list(enq_client *client, const enq_filter *filter, uint64_t cursor,
                          uint64_t tag, enq_call *call) {
    enq_filter copy = {0};
    filter = filter ? READ_SIZED(filter, &copy, user) : &copy;
    if (!filter)
        return reply_because(ENQ_INVALID, "set the filter's size to sizeof(enq_filter)");
    Enq__ListRequest list = ENQ__LIST_REQUEST__INIT;
    list.cursor = cursor;
    Enq__Pattern name, argument, owner, user;
    Enq__Filter wanted = ENQ__FILTER__INIT;
    wanted.name = pattern_for(filter->name, &name);
    wanted.argument = pattern_for(filter->argument, &argument);
    wanted.owner = pattern_for(filter->owner, &owner);
    wanted.user = pattern_for(filter->user, &user);
    // The table keeps arguments without their padding.
    while (argument.text.len > 0 && argument.text.data[argument.text.len - 1] == ' ')
        argument.text.len--;
    list.filter = &wanted;
    Enq__InspectRequest inspect = ENQ__INSPECT_REQUEST__INIT;
    inspect.command_case = ENQ__INSPECT_REQUEST__COMMAND_LIST;
    inspect.list = &list;
    Enq__Request request = ENQ__REQUEST__INIT;
    request.body_case = ENQ__REQUEST__BODY_INSPECT;
    request.inspect = &inspect;
    return raw_start(client, &request, tag, call);
}

enq_result enq_list(enq_client *client, const enq_filter *filter, uint64_t *cursor) {
    enq_call call = 0;
    enq_result result =
        finish_call(client, enq_start_list(client, filter, *cursor, 0, &call), &call);
    if (result == ENQ_OK)
        *cursor = enq_last_reply()->cursor;
    return result;
}
