// A program that is built with the header of 0.1.0, which lies beside it, and runs with today's
// library. Each struct is followed by bytes that are not zero, so reading past its end shows.
#include "enq.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void expect(int holds, const char *what) {
    if (holds)
        return;
    fprintf(stderr, "%s: %s\n", what, enq_last_reply()->message);
    exit(1);
}

int main(int argc, char **argv) {
    struct {
        enq_options options;
        char after_options[64];
        enq_request request;
        char after_request[64];
        enq_filter filter;
        char after_filter[64];
    } all;
    memset(&all, 0xFF, sizeof all);
    enq_entry entry = {.name = "VBAK", .argument = "1"};
    all.options = (enq_options){.size = sizeof all.options, .hosts = argv[argc - 1]};
    all.request = (enq_request){
        .size = sizeof all.request, .owner = "old", .locks = &entry, .lock_count = 1, .wait_ms = 1};
    all.filter = (enq_filter){.size = sizeof all.filter, .name = "VBAK"};

    enq_client *client;
    uint64_t token, cursor = 0;
    expect(enq_open(&all.options, &client) == ENQ_OK, "open");
    expect(enq_lock(client, &all.request, &token) == ENQ_OK, "lock");
    expect(enq_list(client, &all.filter, &cursor) == ENQ_OK, "list");
    const enq_reply *reply = enq_last_reply();
    expect(reply->row_count == 1 && reply->rows[0]->token == token && reply->rows[0]->mode == 'E',
           "the row");
    expect(enq_close(client, 30000) == ENQ_OK, "close");
    return 0;
}
