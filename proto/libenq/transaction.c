// A transaction: two owners and a lock container, on top of the public calls.
//
// Whatever lets go of locks keeps trying after a timeout. Undoing it would leave them held by an
// update owner that the transaction has already replaced.
#include "proto/libenq/library.h"

#include <stdio.h>
#include <stdlib.h>

struct enq_transaction {
    enq_client *client;
    unsigned forks; // The client's, when it was opened.
    char owner[ENQ_OWNER_SIZE], update_owner[ENQ_OWNER_SIZE];
    Buffer locks, unlocks; // Of enq_entry.
    Arena texts;
};

// The parent goes on using the same owners, so nothing may be sent in their name.
static bool is_inherited(const enq_transaction *transaction) {
    return transaction->forks != transaction->client->forks;
}

static enq_result refuse_inherited(void) {
    return reply_because(ENQ_SESSION_LOST, "the transaction belongs to the parent process");
}

// Releasing an owner of a lost session sends nothing.
static enq_result close_inherited(const enq_transaction *transaction) {
    const char *owners[] = {transaction->owner, transaction->update_owner};
    for (size_t i = 0; i < ARRAY_COUNT(owners); i++)
        if (enq_owner_state(transaction->client, owners[i]) == ENQ_LOST)
            enq_release(transaction->client, owners[i], NULL, 0);
    return reply_plainly(ENQ_OK);
}

enq_result enq_transaction_open(enq_client *client, const char *owner, enq_transaction **opened) {
    *opened = NULL;
    if (owner && strlen(owner) >= ENQ_OWNER_SIZE)
        return reply_because(ENQ_INVALID, "an owner id has at most %d bytes", OWNER_BYTES_MAX);
    enq_transaction *transaction = *opened = allocate_zeroed(sizeof *transaction);
    transaction->client = client;
    transaction->forks = client->forks;
    if (owner && *owner)
        snprintf(transaction->owner, sizeof transaction->owner, "%s", owner);
    else
        enq_make_owner(transaction->owner);
    enq_make_owner(transaction->update_owner);
    return reply_plainly(ENQ_OK);
}

enq_result enq_transaction_close(enq_transaction *transaction) {
    if (!transaction)
        return reply_plainly(ENQ_OK);
    enq_result result =
        is_inherited(transaction)
            ? close_inherited(transaction)
            : enq_release(transaction->client, transaction->owner, transaction->update_owner,
                          ENQ_KEEP_HANDED_OVER | ENQ_KEEP_TRYING);
    buffer_free(&transaction->locks);
    buffer_free(&transaction->unlocks);
    arena_free(&transaction->texts);
    free(transaction);
    return result;
}

const char *enq_transaction_owner(const enq_transaction *transaction) {
    return transaction->owner;
}

const char *enq_transaction_update_owner(const enq_transaction *transaction) {
    return transaction->update_owner;
}

static enq_result send_as_owners(enq_transaction *transaction, enq_request request,
                                 uint64_t *token) {
    if (token)
        *token = 0;
    if (is_inherited(transaction))
        return refuse_inherited();
    request.size = sizeof request;
    request.owner = transaction->owner;
    request.update_owner = transaction->update_owner;
    return enq_lock(transaction->client, &request, token);
}

enq_result enq_transaction_lock(enq_transaction *transaction, const enq_entry *entry,
                                uint32_t wait_ms, uint64_t *token) {
    enq_request request = {.locks = entry, .lock_count = 1, .wait_ms = wait_ms};
    return send_as_owners(transaction, request, token);
}

enq_result enq_transaction_unlock(enq_transaction *transaction, const enq_entry *entry) {
    enq_request request = {.unlocks = entry, .unlock_count = 1, .flags = ENQ_KEEP_TRYING};
    return send_as_owners(transaction, request, NULL);
}

static const char *keep(Arena *texts, const char *text) {
    return text ? (const char *)arena_copy(texts, bytes_of(text, strlen(text) + 1)).data : NULL;
}

static size_t entry_count(const Buffer *entries) {
    return entries->len / sizeof(enq_entry);
}

static enq_result collect(enq_transaction *transaction, Buffer *entries, const enq_entry *entry) {
    if (entry_count(&transaction->locks) + entry_count(&transaction->unlocks) >=
        LOCKS_PER_REQUEST_MAX)
        return reply_because(ENQ_LIMIT_EXCEEDED, "the container holds at most %d entries",
                             LOCKS_PER_REQUEST_MAX);
    enq_entry kept = *entry;
    kept.name = keep(&transaction->texts, entry->name);
    kept.argument = keep(&transaction->texts, entry->argument);
    buffer_append(entries, &kept, sizeof kept);
    return reply_plainly(ENQ_OK);
}

enq_result enq_transaction_collect_lock(enq_transaction *transaction, const enq_entry *entry) {
    return collect(transaction, &transaction->locks, entry);
}

enq_result enq_transaction_collect_unlock(enq_transaction *transaction, const enq_entry *entry) {
    return collect(transaction, &transaction->unlocks, entry);
}

void enq_transaction_discard(enq_transaction *transaction) {
    transaction->locks.len = transaction->unlocks.len = 0;
    arena_reset(&transaction->texts);
}

enq_result enq_transaction_flush(enq_transaction *transaction, uint32_t wait_ms, uint64_t *token) {
    enq_request request = {.locks = (const enq_entry *)transaction->locks.data,
                           .lock_count = entry_count(&transaction->locks),
                           .unlocks = (const enq_entry *)transaction->unlocks.data,
                           .unlock_count = entry_count(&transaction->unlocks),
                           .wait_ms = wait_ms};
    enq_result result = send_as_owners(transaction, request, token);
    // If spent unlocks stayed, they would free the locks of the next flush.
    bool is_loss = result == ENQ_NOT_HELD || result == ENQ_SESSION_LOST;
    if (result == ENQ_OK || (is_loss && request.lock_count == 0))
        enq_transaction_discard(transaction);
    return result;
}

enq_result enq_transaction_commit(enq_transaction *transaction) {
    if (is_inherited(transaction))
        return refuse_inherited();
    if (entry_count(&transaction->locks) > 0)
        return reply_because(ENQ_INVALID, "locks are still in the container: flush or discard it");
    return enq_check_owners(transaction->client, transaction->owner, transaction->update_owner);
}

static enq_result replace_update_owner_after(enq_transaction *transaction, enq_result result) {
    if (result == ENQ_OK || result == ENQ_OUTCOME_UNKNOWN)
        enq_make_owner(transaction->update_owner);
    return result;
}

enq_result enq_transaction_commit_update(enq_transaction *transaction,
                                         char handed_over[ENQ_OWNER_SIZE]) {
    memcpy(handed_over, transaction->update_owner, ENQ_OWNER_SIZE);
    enq_result checked = enq_transaction_commit(transaction);
    if (checked == ENQ_OUTCOME_UNKNOWN)
        return reply_because(ENQ_UNREACHABLE, "nothing is handed over: %s",
                             enq_last_reply()->message);
    if (checked != ENQ_OK)
        return checked;
    return replace_update_owner_after(
        transaction, enq_hand_over(transaction->client, handed_over, ENQ_KEEP_TRYING));
}

enq_result enq_transaction_rollback(enq_transaction *transaction) {
    enq_transaction_discard(transaction);
    if (is_inherited(transaction))
        return refuse_inherited();
    return replace_update_owner_after(
        transaction,
        enq_release(transaction->client, NULL, transaction->update_owner, ENQ_KEEP_TRYING));
}
