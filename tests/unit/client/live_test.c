// The shared library against a real cluster, which ENQ_TEST_HOSTS names.
// tests/scenario/test_client.py starts one and runs this program.
#include <criterion/criterion.h>
#include <enq.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    PATIENCE_MS = 30000
};

static enq_client *client;
static char name[ENQ_OWNER_SIZE]; // Each test's own.

static enq_client *open_client(enq_options options) {
    options.size = sizeof options;
    options.hosts = getenv("ENQ_TEST_HOSTS");
    options.timeout_ms = PATIENCE_MS;
    cr_assert_not_null(options.hosts, "ENQ_TEST_HOSTS is not set");
    enq_client *opened;
    cr_assert_eq(enq_open(&options, &opened), ENQ_OK);
    return opened;
}

static void set_up(void) {
    client = open_client((enq_options){.labels.user = "tester"});
    enq_make_owner(name);
}

static void tear_down(void) {
    cr_assert_eq(enq_close(client, PATIENCE_MS), ENQ_OK);
}

TestSuite(live, .init = set_up, .fini = tear_down, .timeout = 60);

static enq_request locking(const char *owner, const enq_entry *entry, uint32_t wait_ms) {
    return (enq_request){.size = sizeof(enq_request),
                         .owner = owner,
                         .locks = entry,
                         .lock_count = 1,
                         .wait_ms = wait_ms};
}

static enq_transaction *begin(void) {
    enq_transaction *transaction;
    cr_assert_eq(enq_transaction_open(client, NULL, &transaction), ENQ_OK);
    return transaction;
}

static size_t row_count(void) {
    enq_filter filter = {.size = sizeof filter, .name = name};
    size_t count = 0;
    uint64_t cursor = 0;
    do {
        cr_assert_eq(enq_list(client, &filter, &cursor), ENQ_OK);
        count += enq_last_reply()->row_count;
    } while (cursor);
    return count;
}

Test(live, a_refusal_names_the_holder) {
    enq_transaction *first = begin(), *second = begin();
    enq_entry entry = {.name = name, .argument = "Ü1", .mode = 'X'};
    uint64_t token;
    cr_assert_eq(enq_transaction_lock(first, &entry, 0, &token), ENQ_OK);
    cr_assert_eq(enq_transaction_lock(second, &entry, 0, NULL), ENQ_FOREIGN_LOCK);
    const enq_row *row = enq_last_reply()->row;
    cr_assert_str_eq(row->argument, "Ü1");
    cr_assert_str_eq(row->update_owner, enq_transaction_update_owner(first));
    cr_assert_str_eq(row->labels.user, "tester");
    cr_assert_eq(strtol(strrchr(row->labels.process, '[') + 1, NULL, 10), getpid());
    cr_assert_str_not_empty(row->labels.host);
    cr_assert(row->mode == 'X' && row->token == token && row->update_count == 1);

    cr_assert_eq(enq_check_token(client, name, "Ü1", token), ENQ_OK);
    cr_assert_eq(enq_transaction_unlock(first, &entry), ENQ_OK);
    cr_assert_eq(enq_check_token(client, name, "Ü1", token), ENQ_NOT_HELD);
    enq_transaction_close(first);
    enq_transaction_close(second);
}

Test(live, a_transaction_keeps_hands_over_and_releases_the_right_slots) {
    enq_transaction *transaction = begin();
    enq_entry dialog = {name, "dialog", 'E', ENQ_SCOPE_DIALOG}, update = {name, "update", 'E', 0};
    enq_transaction_lock(transaction, &dialog, 0, NULL);
    enq_transaction_lock(transaction, &update, 0, NULL);
    cr_assert_eq(enq_transaction_commit(transaction), ENQ_OK);
    cr_assert_eq(row_count(), 2);
    cr_assert_eq(enq_transaction_rollback(transaction), ENQ_OK);
    cr_assert_eq(row_count(), 1);

    char handed_over[ENQ_OWNER_SIZE];
    enq_transaction_lock(transaction, &update, 0, NULL);
    cr_assert_eq(enq_transaction_commit_update(transaction, handed_over), ENQ_OK);
    cr_assert_str_neq(handed_over, enq_transaction_update_owner(transaction));
    cr_assert_eq(enq_transaction_lock(transaction, &update, 0, NULL), ENQ_FOREIGN_LOCK);
    cr_assert(enq_last_reply()->row->backup);
    cr_assert_eq(enq_transaction_close(transaction), ENQ_OK);
    cr_assert_eq(row_count(), 1);
    cr_assert_eq(enq_release(client, NULL, handed_over, 0), ENQ_OK);
    cr_assert_eq(row_count(), 0);
}

Test(live, the_container_is_all_or_none_and_survives_a_refusal) {
    enq_transaction *holder = begin(), *transaction = begin();
    enq_entry free = {.name = name, .argument = "1"}, taken = {.name = name, .argument = "2"};
    enq_transaction_lock(holder, &taken, 0, NULL);
    enq_transaction_collect_lock(transaction, &free);
    enq_transaction_collect_lock(transaction, &taken);
    enq_transaction_collect_unlock(transaction, &(enq_entry){.name = name, .argument = "3"});
    cr_assert_eq(enq_transaction_flush(transaction, 0, NULL), ENQ_FOREIGN_LOCK);
    cr_assert_eq(enq_last_reply()->lock_index, 1);
    enq_transaction_close(holder);
    cr_assert_eq(row_count(), 0);
    cr_assert_eq(enq_transaction_flush(transaction, 0, NULL), ENQ_OK);
    cr_assert_eq(enq_last_reply()->not_held_count, 1);
    cr_assert_eq(row_count(), 2);
    enq_transaction_close(transaction);
}

Test(live, a_transaction_whose_lock_was_promoted_away_cannot_commit) {
    enq_transaction *winner = begin(), *loser = begin();
    enq_entry optimistic = {name, "1", 'O', 0};
    enq_transaction_lock(winner, &optimistic, 0, NULL);
    enq_transaction_lock(loser, &optimistic, 0, NULL);
    cr_assert_eq(enq_transaction_lock(winner, &(enq_entry){name, "1", 'R', 0}, 0, NULL), ENQ_OK);
    char handed_over[ENQ_OWNER_SIZE];
    cr_assert_eq(enq_transaction_commit(loser), ENQ_NOT_HELD);
    cr_assert_eq(enq_transaction_commit_update(loser, handed_over), ENQ_NOT_HELD);
    cr_assert_eq(enq_transaction_commit(winner), ENQ_OK);
    cr_assert_eq(enq_transaction_rollback(loser), ENQ_OK);
    cr_assert_eq(enq_transaction_commit(loser), ENQ_OK);
    enq_transaction_collect_lock(loser, &optimistic);
    cr_assert_eq(enq_transaction_commit(loser), ENQ_INVALID);
    enq_transaction_close(winner);
    enq_transaction_close(loser);
}

Test(live, an_unlock_that_found_its_lock_lost_does_not_free_the_next_flushs_lock) {
    enq_transaction *winner = begin(), *loser = begin();
    enq_entry entry = {name, "1", 'O', 0};
    enq_transaction_lock(loser, &entry, 0, NULL);
    enq_transaction_lock(winner, &entry, 0, NULL);
    enq_transaction_lock(winner, &(enq_entry){name, "1", 'R', 0}, 0, NULL);
    enq_transaction_close(winner);
    enq_transaction_collect_unlock(loser, &entry);
    cr_assert_eq(enq_transaction_flush(loser, 0, NULL), ENQ_NOT_HELD);
    enq_transaction_collect_lock(loser, &entry);
    cr_assert_eq(enq_transaction_flush(loser, 0, NULL), ENQ_OK);
    cr_assert_eq(row_count(), 1);
    enq_transaction_close(loser);
}

Test(live, an_owner_is_named_and_released_by_the_id_that_locked) {
    enq_entry entry = {.name = name};
    enq_request request = locking(name, &entry, 0), other = locking("other", &entry, 0);
    cr_assert_eq(enq_lock(client, &request, NULL), ENQ_OK);
    cr_assert_eq(enq_lock(client, &other, NULL), ENQ_FOREIGN_LOCK);
    cr_assert_str_eq(enq_last_reply()->row->owner, name);
    cr_assert_eq(enq_release(client, name, NULL, ENQ_DIALOG_ONLY), ENQ_OK);
    cr_assert_eq(row_count(), 1);
    cr_assert_eq(enq_release(client, name, NULL, 0), ENQ_OK);
    cr_assert_eq(row_count(), 0);
}

Test(live, the_late_answer_for_a_grant_that_was_handed_over_matches_the_table) {
    enq_request request = locking(name, &(enq_entry){.name = name}, 0);
    enq_call call;
    enq_start_lock(client, &request, 0, &call);
    cr_assert_eq(enq_hand_over(client, name, 0), ENQ_OK);
    cr_assert(enq_abandon(client, call));
    const enq_reply *reply;
    while ((reply = enq_next(client, PATIENCE_MS)) && reply->kind != ENQ_LATE_ANSWER)
        continue;
    cr_assert(reply && reply->result == ENQ_OK);
    cr_assert_eq(row_count(), 1);
    enq_release(client, NULL, name, 0);
}

Test(live, an_owner_with_a_time_to_live_outlasts_its_client_and_an_abandoned_relock) {
    enq_request request = locking(name, &(enq_entry){.name = name}, 0);
    request.ttl_ms = 600000;
    enq_client *first = open_client((enq_options){0});
    uint64_t token;
    cr_assert_eq(enq_lock(first, &request, &token), ENQ_OK);
    enq_close(first, PATIENCE_MS);
    enq_call call;
    enq_start_lock(client, &request, 0, &call);
    enq_ping(client);
    enq_abandon(client, call);
    cr_assert_eq(enq_renew(client, name, 0, token), ENQ_OK);
    cr_assert_gt(enq_last_reply()->time_left_ms, 500000);
    cr_assert_eq(enq_release_after(client, name, 0, 0, 0), ENQ_OK);
    cr_assert_eq(enq_renew(client, name, 0, token), ENQ_NOT_HELD);
}

Test(live, a_forked_child_locks_anew_and_leaves_the_parents_locks_alone) {
    enq_transaction *transaction = begin();
    enq_entry entry = {.name = name}, own = {.name = name, .argument = "child"};
    enq_transaction_lock(transaction, &entry, 0, NULL);
    pid_t child = fork();
    if (child == 0) {
        enq_request request = locking(name, &own, 0);
        _exit(!(enq_lock(client, &request, NULL) == ENQ_OK &&
                enq_session_state(client) == ENQ_SAFE &&
                enq_owner_state(client, enq_transaction_update_owner(transaction)) == ENQ_LOST &&
                enq_transaction_commit(transaction) == ENQ_SESSION_LOST &&
                enq_transaction_close(transaction) == ENQ_OK &&
                enq_session_state(client) == ENQ_SAFE && enq_close(client, PATIENCE_MS) == ENQ_OK));
    }
    int status = -1;
    waitpid(child, &status, 0);
    cr_assert_eq(status, 0);
    cr_assert_eq(row_count(), 1);
    cr_assert_eq(enq_transaction_commit(transaction), ENQ_OK);
    enq_transaction_close(transaction);
}

typedef struct {
    enq_call call;
    pthread_t thread;
    atomic_int result;
} Waiter;

static void *wait_for_ever(void *waiter) {
    ((Waiter *)waiter)->result = (int)enq_wait(client, ((Waiter *)waiter)->call, -1);
    return NULL;
}

static void ignore(int signal_number) {
    (void)signal_number;
}

// One of the two polls, and each gets its turn to be interrupted beside the other.
Test(live, a_signal_ends_a_wait_while_another_thread_polls) {
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = ignore, .sa_flags = SA_RESTART}, NULL);
    enq_transaction *holder = begin();
    enq_entry entry = {.name = name};
    enq_transaction_lock(holder, &entry, 0, NULL);
    enq_request request = locking(name, &entry, 3600000);
    Waiter waiters[2] = {{.result = -1}, {.result = -1}};
    for (int i = 0; i < 2; i++) {
        enq_start_lock(client, &request, 0, &waiters[i].call);
        pthread_create(&waiters[i].thread, NULL, wait_for_ever, &waiters[i]);
        usleep(50000);
    }
    for (int i = 1; i >= 0; i--) {
        while (waiters[i].result < 0 && pthread_kill(waiters[i].thread, SIGUSR1) == 0)
            usleep(1000);
        pthread_join(waiters[i].thread, NULL);
        cr_assert_eq(waiters[i].result, ENQ_PENDING);
        enq_abandon(client, waiters[i].call);
    }
    enq_transaction_close(holder);
}

static void *cancel_call(void *call) {
    enq_cancel(client, *(enq_call *)call);
    return NULL;
}

Test(live, another_thread_cancels_a_wait) {
    enq_transaction *holder = begin();
    enq_entry entry = {.name = name};
    enq_transaction_lock(holder, &entry, 0, NULL);
    enq_request request = locking(name, &entry, 3600000);
    enq_call call;
    cr_assert_eq(enq_start_lock(client, &request, 0, &call), ENQ_OK);
    cr_assert_eq(enq_wait(client, call, 20), ENQ_PENDING);
    pthread_t thread;
    pthread_create(&thread, NULL, cancel_call, &call);
    cr_assert_eq(enq_wait(client, call, -1), ENQ_CANCELLED);
    pthread_join(thread, NULL);
    enq_transaction_close(holder);
    cr_assert_eq(row_count(), 0);
}

enum {
    THREADS = 4,
    TURNS = 100,
};

static void *take_turns(void *counter) {
    char owner[ENQ_OWNER_SIZE];
    enq_make_owner(owner);
    enq_entry entry = {.name = name};
    enq_request request = locking(owner, &entry, PATIENCE_MS);
    for (int turn = 0; turn < TURNS && enq_lock(client, &request, NULL) == ENQ_OK; turn++) {
        int before = *(int *)counter;
        enq_ping(client);
        *(int *)counter = before + 1;
        enq_release(client, NULL, owner, 0);
    }
    return NULL;
}

Test(live, threads_that_share_a_client_exclude_each_other) {
    int counter = 0;
    pthread_t threads[THREADS];
    for (int i = 0; i < THREADS; i++)
        pthread_create(&threads[i], NULL, take_turns, &counter);
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    cr_assert_eq(counter, THREADS * TURNS);
}

enum {
    LOOP_FDS = 256,
    PIPELINED = 4000,
};

static void watch(void *context, int fd, int events) {
    cr_assert_lt(fd, LOOP_FDS);
    short wanted = (events & ENQ_READABLE ? POLLIN : 0) | (events & ENQ_WRITABLE ? POLLOUT : 0);
    ((struct pollfd *)context)[fd] = (struct pollfd){.fd = events ? fd : -1, .events = wanted};
}

static void run_loop_once(enq_client *looped, struct pollfd *fds) {
    if (poll(fds, LOOP_FDS, enq_flush(looped)) == 0)
        enq_process(looped, -1, 0);
    for (int fd = 0; fd < LOOP_FDS; fd++) {
        short ready = fds[fd].revents;
        if (ready)
            enq_process(looped, fd,
                        (ready & ~POLLOUT ? ENQ_READABLE : 0) |
                            (ready & ~POLLIN ? ENQ_WRITABLE : 0));
    }
}

Test(live, an_event_loop_pipelines_calls_in_order) {
    struct pollfd fds[LOOP_FDS];
    memset(fds, -1, sizeof fds);
    enq_client *looped = open_client((enq_options){.watch = watch, .watch_context = fds});
    for (uint64_t tag = 1; tag <= PIPELINED; tag++) {
        char argument[ENQ_ARGUMENT_SIZE];
        snprintf(argument, sizeof argument, "%0150u", (unsigned)tag);
        enq_entry entry = {.name = name, .argument = argument};
        enq_request request = locking(name, &entry, 0);
        if (enq_start_lock(looped, &request, tag, NULL) != ENQ_OK)
            cr_assert_fail("%s", enq_last_reply()->message);
    }
    for (uint64_t answered = 0, token = 0; answered < PIPELINED;) {
        run_loop_once(looped, fds);
        for (const enq_reply *reply; (reply = enq_next(looped, 0));) {
            if (reply->kind != ENQ_ANSWER)
                continue;
            if (reply->result != ENQ_OK || reply->tag != ++answered || reply->token <= token)
                cr_assert_fail("answer %u: %s", (unsigned)answered, reply->message);
            token = reply->token;
        }
    }
    cr_assert_eq(row_count(), PIPELINED);
    cr_assert_eq(enq_close(looped, PATIENCE_MS), ENQ_OK);
    cr_assert_eq(row_count(), 0);
    for (int fd = 0; fd < LOOP_FDS; fd++)
        cr_assert_eq(fds[fd].fd, -1, "still watched");
}
