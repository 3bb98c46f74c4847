#include "enqserver/daemon/mailbox.h"

#include <criterion/criterion.h>

enum {
    LETTER_COUNT = 100000,
    UNDERWAY_MAX = 2,
};

static Loop loop;
static Mailbox mailbox;
static size_t received, in_order;

TestSuite(mailbox, .timeout = 60);

static void open_letter(const Letter *letter) {
    in_order += letter->number == received && *(const size_t *)letter->content == received;
    if (++received == LETTER_COUNT)
        uv_stop(&loop.uv);
}

static void send_all(void *context) {
    (void)context;
    for (size_t number = 0; number < LETTER_COUNT; number++) {
        Bytes content = arena_copy(&mailbox.arena, bytes_of(&number, sizeof number));
        mailbox_write(&mailbox, (Letter){NULL, open_letter, NULL, content.data, number});
        if (number % 997 == 0)
            mailbox_post(&mailbox);
    }
    mailbox_post(&mailbox);
}

static uint64_t end_pass(void *context) {
    (void)context;
    return NEVER;
}

Test(mailbox, letters_arrive_whole_and_in_order_in_a_bounded_number_of_batches) {
    loop_init(&loop, (LoopOwner){NULL, end_pass, NULL});
    mailbox_init(&mailbox, &loop, UNDERWAY_MAX);
    uv_thread_t sender;
    cr_assert_eq(uv_thread_create(&sender, send_all, NULL), 0);
    loop_run(&loop);
    uv_thread_join(&sender);
    cr_assert_eq(in_order, LETTER_COUNT);

    size_t spare_count = 0;
    for (const Batch *batch = mailbox.spare; batch; batch = batch->next)
        spare_count++;
    cr_assert_leq(spare_count, UNDERWAY_MAX);
    mailbox_close(&mailbox);
    cr_assert(loop_close(&loop));
    mailbox_free(&mailbox);
}
