#include "enqserver/daemon/mailbox.h"

#include "common/base/memory.h"

#include <stdlib.h>

// Takes `spare` over, if there is one.
static void begin_draft(Mailbox *mailbox, Batch *spare) {
    Batch *draft = mailbox->draft = spare ? spare : allocate_zeroed(sizeof *draft);
    mailbox->arena = draft->arena;
    arena_reset(&mailbox->arena);
    *draft = (Batch){.end = &draft->first};
}

void mailbox_write(Mailbox *mailbox, Letter letter) {
    Letter *copy = arena_allocate(&mailbox->arena, sizeof letter);
    *copy = letter;
    *mailbox->draft->end = copy;
    mailbox->draft->end = &copy->next;
}

void mailbox_post(Mailbox *mailbox) {
    Batch *batch = mailbox->draft;
    if (!batch->first) {
        arena_reset(&mailbox->arena);
        return;
    }
    batch->arena = mailbox->arena;
    uv_mutex_lock(&mailbox->mutex);
    while (mailbox->underway >= mailbox->underway_max)
        uv_cond_wait(&mailbox->returned, &mailbox->mutex);
    mailbox->underway++;
    *mailbox->posted_end = batch;
    mailbox->posted_end = &batch->next;
    Batch *spare = mailbox->spare;
    mailbox->spare = spare ? spare->next : NULL;
    uv_mutex_unlock(&mailbox->mutex);
    uv_async_send(&mailbox->bell);
    begin_draft(mailbox, spare);
}

// Gives back the batch that was read, and takes the next.
static Batch *exchange(Mailbox *mailbox) {
    uv_mutex_lock(&mailbox->mutex);
    if (mailbox->reading) {
        mailbox->reading->next = mailbox->spare;
        mailbox->spare = mailbox->reading;
        mailbox->underway--;
        uv_cond_signal(&mailbox->returned);
    }
    Batch *batch = mailbox->posted;
    mailbox->posted = batch ? batch->next : NULL;
    if (!mailbox->posted)
        mailbox->posted_end = &mailbox->posted;
    uv_mutex_unlock(&mailbox->mutex);
    return mailbox->reading = batch;
}

// False if it had to stop before the last.
static bool read_letters(Mailbox *mailbox) {
    while (!mailbox->must_wait || !mailbox->must_wait(mailbox)) {
        Batch *batch = mailbox->reading;
        if ((!batch || !batch->first) && !(batch = exchange(mailbox)))
            return true;
        const Letter *letter = batch->first;
        batch->first = letter->next;
        letter->open(letter);
        if (loop_pass_is_overdue(mailbox->loop))
            break;
    }
    return false;
}

// The rest is read in the next poll, and not after a turn: light requests are among it.
static void on_bell(uv_async_t *bell) {
    Mailbox *mailbox = OWNER_OF(bell, Mailbox, bell);
    loop_enter(mailbox->loop);
    mailbox->is_behind = !read_letters(mailbox);
    if (mailbox->is_behind)
        uv_async_send(bell);
    loop_leave(mailbox->loop);
}

void mailbox_init(Mailbox *mailbox, Loop *receiver, size_t underway_max) {
    *mailbox =
        (Mailbox){.posted_end = &mailbox->posted, .underway_max = underway_max, .loop = receiver};
    REQUIRE(uv_mutex_init(&mailbox->mutex) == 0 && uv_cond_init(&mailbox->returned) == 0);
    REQUIRE(uv_async_init(&receiver->uv, &mailbox->bell, on_bell) == 0);
    begin_draft(mailbox, NULL);
}

void mailbox_unblock(Mailbox *mailbox) {
    uv_mutex_lock(&mailbox->mutex);
    mailbox->underway_max = SIZE_MAX;
    uv_cond_signal(&mailbox->returned);
    uv_mutex_unlock(&mailbox->mutex);
}

void mailbox_close(Mailbox *mailbox) {
    uv_close((uv_handle_t *)&mailbox->bell, NULL);
}

void mailbox_free(Mailbox *mailbox) {
    while (exchange(mailbox))
        continue;
    for (Batch *batch; (batch = mailbox->spare); free(batch)) {
        mailbox->spare = batch->next;
        arena_free(&batch->arena);
    }
    free(mailbox->draft);
    arena_free(&mailbox->arena);
    uv_cond_destroy(&mailbox->returned);
    uv_mutex_destroy(&mailbox->mutex);
}
