// The public calls, as requests of the protocol.
#include "proto/libenq/library.h"

const void *read_sized(const void *given, void *copy, size_t known_size, size_t first_size) {
    size_t size = *(const size_t *)given;
    for (size_t at = known_size; at < size; at++)
        if (((const char *)given)[at] != 0)
            return NULL;
    if (size >= known_size)
        return given;
    return size < first_size ? NULL : memcpy(memset(copy, 0, known_size), given, size);
}

Enq__Labels labels_message(const enq_labels *labels) {
    Enq__Labels message = ENQ__LABELS__INIT;
    message.user = bytes_of_string(labels->user);
    message.client = bytes_of_string(labels->client);
    message.transaction = bytes_of_string(labels->transaction);
    message.object = bytes_of_string(labels->object);
    message.host = bytes_of_string(labels->host);
    message.process = bytes_of_string(labels->process);
    return message;
}

static CallOptions options_of(uint32_t flags, uint64_t tag) {
    return (CallOptions){.tag = tag, .keep_trying = flags & ENQ_KEEP_TRYING};
}

static enq_result start_entered(enq_client *client, const Enq__Request *request,
                                CallOptions options, enq_call *call) {
    options.timeout_ms = client->timeout_ms;
    enq_call unwanted;
    pump_read_clock(client);
    enq_result result = client_core_start(client->core, request, options, call ? call : &unwanted);
    if (result == ENQ_SESSION_LOST)
        return reply_because(result, SESSION_LOST_MESSAGE);
    if (result == ENQ_LIMIT_EXCEEDED)
        return reply_because(result, "%d calls are already under way", REPLY_SLOTS_MAX);
    if (result == ENQ_INVALID)
        return reply_because(result, "the request is over %d MiB", CLIENT_FRAME_BYTES_MAX / MIB);
    return result;
}

static enq_result start_request(enq_client *client, const Enq__Request *request,
                                CallOptions options, enq_call *call) {
    if (!pump_enter(client))
        return reply_unusable();
    enq_result result = start_entered(client, request, options, call);
    pump_leave(client);
    return result;
}

// NULL if a mode is unknown.
static Enq__Lock **lock_messages(Arena *arena, const enq_entry *entries, size_t count) {
    Enq__Lock **pointers = arena_allocate(arena, count * (sizeof *pointers + sizeof **pointers));
    Enq__Lock *locks = (Enq__Lock *)(pointers + count);
    for (size_t i = 0; i < count; i++) {
        static const char letters[] = MODE_LETTERS;
        char mode = entries[i].mode;
        const char *letter = mode && mode != letters[0] ? strchr(letters, mode) : letters;
        if (!letter)
            return NULL;
        Enq__Lock *lock = pointers[i] = &locks[i];
        *lock = (Enq__Lock)ENQ__LOCK__INIT;
        lock->name = bytes_of_string(entries[i].name);
        lock->argument = bytes_of_string(entries[i].argument);
        lock->mode = (Enq__Mode)(letter - letters);
        lock->scope = entries[i].scope;
    }
    return pointers;
}

static enq_result start_lock_entered(enq_client *client, const enq_request *wanted, uint64_t tag,
                                     enq_call *call) {
    arena_reset(&client->scratch);
    Enq__LockRequest lock = ENQ__LOCK_REQUEST__INIT;
    lock.owner = bytes_of_string(wanted->owner);
    lock.update_owner = bytes_of_string(wanted->update_owner);
    lock.n_locks = wanted->lock_count;
    lock.locks = lock_messages(&client->scratch, wanted->locks, wanted->lock_count);
    lock.n_unlocks = wanted->unlock_count;
    lock.unlocks = lock_messages(&client->scratch, wanted->unlocks, wanted->unlock_count);
    if (!lock.locks || !lock.unlocks)
        return reply_because(ENQ_INVALID, "a mode is one of " MODE_LETTERS);
    lock.wait_ms = wanted->wait_ms;
    lock.ttl_ms = wanted->ttl_ms;
    lock.token = wanted->token;
    if (wanted->wait_ms > 0 && wanted->party_count > 0) {
        lock.n_party = wanted->party_count;
        lock.party = arena_allocate(&client->scratch, lock.n_party * sizeof *lock.party);
        for (size_t i = 0; i < lock.n_party; i++)
            lock.party[i] = bytes_of_string(wanted->party[i]);
    }
    lock.detached = (wanted->flags & ENQ_DETACHED) != 0;
    Enq__Labels labels;
    if (wanted->labels) {
        labels = labels_message(wanted->labels);
        lock.labels = &labels;
    }
    Enq__Request request = ENQ__REQUEST__INIT;
    request.body_case = ENQ__REQUEST__BODY_LOCK;
    request.lock = &lock;
    return start_entered(client, &request, options_of(wanted->flags, tag), call);
}

enq_result enq_start_lock(enq_client *client, const enq_request *request, uint64_t tag,
                          enq_call *call) {
    enq_request copy;
    request = READ_SIZED(request, &copy, flags);
    if (!request)
        return reply_because(ENQ_INVALID, "set the request's size to sizeof(enq_request)");
    if (!pump_enter(client))
        return reply_unusable();
    enq_result result = start_lock_entered(client, request, tag, call);
    pump_leave(client);
    return result;
}

static enq_result start_release(enq_client *client, Enq__Release *release, uint32_t flags,
                                uint64_t tag, enq_call *call) {
    Enq__Request request = ENQ__REQUEST__INIT;
    request.body_case = ENQ__REQUEST__BODY_RELEASE;
    request.release = release;
    return start_request(client, &request, options_of(flags, tag), call);
}

enq_result enq_start_release(enq_client *client, const char *owner, const char *update_owner,
                             uint32_t flags, uint64_t tag, enq_call *call) {
    Enq__Release release = ENQ__RELEASE__INIT;
    release.owner = bytes_of_string(owner);
    release.update_owner = bytes_of_string(update_owner);
    release.keep_handed_over = (flags & ENQ_KEEP_HANDED_OVER) != 0;
    if (release.update_owner.len == 0 && !(flags & ENQ_DIALOG_ONLY)) {
        release.update_owner = release.owner;
        release.keep_handed_over = true;
    }
    return start_release(client, &release, flags, tag, call);
}

enq_result enq_start_release_after(enq_client *client, const char *owner, uint32_t after_ms,
                                   uint64_t serial, uint32_t flags, uint64_t tag, enq_call *call) {
    if (after_ms == 0 && serial == 0)
        return enq_start_release(client, owner, NULL, flags, tag, call);
    Enq__Release release = ENQ__RELEASE__INIT;
    release.owner = bytes_of_string(owner);
    release.after_ms = after_ms;
    release.serial = serial;
    return start_release(client, &release, flags, tag, call);
}

static enq_result start_renew(enq_client *client, const char *owner, uint32_t ttl_ms,
                              uint64_t token, Enq__Lock *lock, uint64_t tag, enq_call *call) {
    Enq__Renew renew = ENQ__RENEW__INIT;
    renew.owner = bytes_of_string(owner);
    renew.ttl_ms = ttl_ms;
    renew.token = token;
    renew.lock = lock;
    Enq__Request request = ENQ__REQUEST__INIT;
    request.body_case = ENQ__REQUEST__BODY_RENEW;
    request.renew = &renew;
    return start_request(client, &request, options_of(0, tag), call);
}

enq_result enq_start_renew(enq_client *client, const char *owner, uint32_t ttl_ms, uint64_t token,
                           uint64_t tag, enq_call *call) {
    return start_renew(client, owner, ttl_ms, token, NULL, tag, call);
}

enq_result enq_start_resume(enq_client *client, const char *owner, uint32_t ttl_ms, uint64_t token,
                            const char *name, const char *argument, uint64_t tag, enq_call *call) {
    Enq__Lock lock = ENQ__LOCK__INIT;
    lock.name = bytes_of_string(name);
    lock.argument = bytes_of_string(argument);
    return start_renew(client, owner, ttl_ms, token, &lock, tag, call);
}

enq_result enq_start_hand_over(enq_client *client, const char *update_owner, uint32_t flags,
                               uint64_t tag, enq_call *call) {
    Enq__HandOver hand_over = ENQ__HAND_OVER__INIT;
    hand_over.update_owner = bytes_of_string(update_owner);
    Enq__Request request = ENQ__REQUEST__INIT;
    request.body_case = ENQ__REQUEST__BODY_HAND_OVER;
    request.hand_over = &hand_over;
    return start_request(client, &request, options_of(flags, tag), call);
}

enq_result enq_start_check_token(enq_client *client, const char *name, const char *argument,
                                 uint64_t token, uint64_t tag, enq_call *call) {
    Enq__TokenCheck check = ENQ__TOKEN_CHECK__INIT;
    check.name = bytes_of_string(name);
    check.argument = bytes_of_string(argument);
    check.token = token;
    Enq__Request request = ENQ__REQUEST__INIT;
    request.body_case = ENQ__REQUEST__BODY_CHECK_TOKEN;
    request.check_token = &check;
    return start_request(client, &request, options_of(0, tag), call);
}

static const Enq__Request heartbeat = {.body_case = ENQ__REQUEST__BODY_HEARTBEAT};

enq_result enq_start_check_owners(enq_client *client, const char *owner, const char *update_owner,
                                  uint64_t tag, enq_call *call) {
    Bytes checked[] = {bytes_of_string(owner), bytes_of_string(update_owner)};
    return start_request(client, &heartbeat, (CallOptions){.tag = tag, .checked = checked}, call);
}

enq_result enq_start_ping(enq_client *client, uint64_t tag, enq_call *call) {
    return raw_start(client, &heartbeat, tag, call);
}

enq_result raw_start(enq_client *client, const Enq__Request *request, uint64_t tag,
                     enq_call *call) {
    return start_request(client, request, options_of(0, tag), call);
}

// ---- Blocking ----

enq_result enq_lock(enq_client *client, const enq_request *request, uint64_t *token) {
    enq_call call = 0;
    enq_result result = finish_call(client, enq_start_lock(client, request, 0, &call), &call);
    if (token)
        *token = enq_last_reply()->token;
    return result;
}

enq_result enq_release(enq_client *client, const char *owner, const char *update_owner,
                       uint32_t flags) {
    enq_call call = 0;
    return finish_call(client, enq_start_release(client, owner, update_owner, flags, 0, &call),
                       &call);
}

enq_result enq_hand_over(enq_client *client, const char *update_owner, uint32_t flags) {
    enq_call call = 0;
    return finish_call(client, enq_start_hand_over(client, update_owner, flags, 0, &call), &call);
}

enq_result enq_renew(enq_client *client, const char *owner, uint32_t ttl_ms, uint64_t token) {
    enq_call call = 0;
    return finish_call(client, enq_start_renew(client, owner, ttl_ms, token, 0, &call), &call);
}

enq_result enq_resume(enq_client *client, const char *owner, uint32_t ttl_ms, uint64_t token,
                      const char *name, const char *argument) {
    enq_call call = 0;
    return finish_call(
        client, enq_start_resume(client, owner, ttl_ms, token, name, argument, 0, &call), &call);
}

enq_result enq_release_after(enq_client *client, const char *owner, uint32_t after_ms,
                             uint64_t serial, uint32_t flags) {
    enq_call call = 0;
    return finish_call(
        client, enq_start_release_after(client, owner, after_ms, serial, flags, 0, &call), &call);
}

enq_result enq_check_token(enq_client *client, const char *name, const char *argument,
                           uint64_t token) {
    enq_call call = 0;
    return finish_call(client, enq_start_check_token(client, name, argument, token, 0, &call),
                       &call);
}

enq_result enq_check_owners(enq_client *client, const char *owner, const char *update_owner) {
    enq_call call = 0;
    return finish_call(client, enq_start_check_owners(client, owner, update_owner, 0, &call),
                       &call);
}

enq_result raw_call(enq_client *client, const Enq__Request *request, const Enq__Reply **reply) {
    enq_call call = 0;
    enq_result result = finish_call(client, raw_start(client, request, 0, &call), &call);
    if (reply)
        *reply = raw_last_reply();
    return result;
}

enq_result enq_ping(enq_client *client) {
    return raw_call(client, &heartbeat, NULL);
}
