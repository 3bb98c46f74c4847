// Changes an order under a lock, the way an SAP dialog does.
//
//     cc order.c $(pkg-config --cflags --libs enq) -o order && ./order HOSTS
#include <enq.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

static void check(enq_result result) {
    if (result == ENQ_OK)
        return;
    fprintf(stderr, "%s: %s\n", enq_result_name(result), enq_last_reply()->message);
    exit(1);
}

int main(int argc, char **argv) {
    enq_options options = {.size = sizeof options, .hosts = argc > 1 ? argv[1] : NULL};
    enq_client *client;
    check(enq_open(&options, &client));

    // Client 100, order 4711, and every item: a field left out becomes wildcards.
    char argument[ENQ_ARGUMENT_SIZE];
    enq_field key[] = {{"100", 3}, {"0000004711", 10}, {NULL, 6}};
    check(enq_make_argument(key, 3, argument));

    enq_transaction *transaction;
    uint64_t token;
    check(enq_transaction_open(client, NULL, &transaction));
    check(enq_transaction_lock(transaction, &(enq_entry){.name = "VBAP", .argument = argument},
                               5000, &token));
    printf("locked order 4711 with token %" PRIu64 "\n", token);

    // The lock now outlives this process, until the update has run.
    char update_owner[ENQ_OWNER_SIZE];
    check(enq_transaction_commit_update(transaction, update_owner));
    check(enq_transaction_close(transaction));

    // The update task, which could be another process, writes the order and ends like this.
    check(enq_release(client, NULL, update_owner, 0));
    printf("the update released %" PRIu64 " lock\n", enq_last_reply()->count);

    check(enq_close(client, 5000));
    return 0;
}
