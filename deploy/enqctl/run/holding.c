#include "deploy/enqctl/run/holding.h"

#include "common/base/clock.h"
#include "common/base/memory.h"
#include "deploy/enqctl/locking.h"

enum {
    RENEWALS_PER_LEASE = 4,
    RENEW_EVERY_MS_MAX = 2000, // Only a renewal shows that an operator has deleted the lock.
    RENEWAL_TAG = 1,
};

static uint32_t renewal_ms(const Holding *holding) {
    return MAX_OF(holding->lease_ms, (uint32_t)TTL_MS_MIN);
}

static void take_event(Holding *holding, const enq_reply *event) {
    if (event->kind == ENQ_NOTICE) {
        holding->loss =
            (Loss){"lock_lost", event->cause == ENQ_PROMOTED
                                    ? "another owner promoted its optimistic lock"
                                    : "the lock was deleted or released by someone else"};
    } else if (event->kind == ENQ_ANSWER && event->tag == RENEWAL_TAG) {
        if (event->result == ENQ_OK)
            holding->confirmed_us = holding->renewal_sent_us;
        if (event->result == ENQ_NOT_HELD)
            holding->loss = (Loss){
                "lock_lost", "the lock has expired, or was deleted or released by someone else"};
        holding->renewal_sent_us = 0;
    }
}

static void renew_if_due(Holding *holding) {
    uint64_t now_us = since_boot_us();
    uint64_t interval_ms = MIN_OF(holding->lease_ms / RENEWALS_PER_LEASE, RENEW_EVERY_MS_MAX);
    if (!holding->renewal_sent_us && now_us >= holding->confirmed_us + interval_ms * US_PER_MS &&
        enq_start_renew(holding->client, holding->owner, renewal_ms(holding), holding->token,
                        RENEWAL_TAG, NULL) == ENQ_OK)
        holding->renewal_sent_us = now_us;
}

// The state stays lost until our owner is released, even if the client has a new session. So it is
// read second: that session's renewals say nothing about our locks.
static void follow_session(Holding *holding) {
    RawSession session = raw_session(holding->client);
    if (enq_session_state(holding->client) == ENQ_LOST)
        holding->loss = (Loss){"session_lost", "the session and its lock are lost"};
    if (!holding->loss.result)
        holding->confirmed_us = session.renewed_us;
}

void holding_watch(Holding *holding, int timeout_ms) {
    if (holding->at_least_ms)
        renew_if_due(holding);
    const enq_reply *event = enq_next(holding->client, timeout_ms);
    for (; event; event = enq_next(holding->client, 0))
        take_event(holding, event);
    if (!holding->at_least_ms)
        follow_session(holding);
}

enq_result holding_take(Holding *holding, enq_request request) {
    if (holding->at_least_ms) {
        holding->lease_ms = raw_session(holding->client).lease_ms;
        request.ttl_ms = MAX_OF(holding->at_least_ms, renewal_ms(holding));
    }
    holding->confirmed_us = since_boot_us();
    enq_result result = lock_interruptibly(holding->client, &request);
    if (result != ENQ_OK)
        return result;
    holding->token = enq_last_reply()->token;
    holding->granted_us = since_boot_us();
    if (!holding->at_least_ms)
        holding->lease_ms = raw_session(holding->client).lease_ms;
    // After a wait, the time at which the request was sent is too old to count from.
    holding_watch(holding, 0);
    while (holding->renewal_sent_us) {
        const enq_reply *event = enq_next(holding->client, -1);
        if (!event)
            break;
        take_event(holding, event);
    }
    return ENQ_OK;
}

bool holding_release(Holding *holding, bool keeps_minimum, uint32_t timeout_ms) {
    if (!holding->at_least_ms)
        return enq_close(holding->client, timeout_ms) == ENQ_OK;
    uint64_t held_ms = (since_boot_us() - holding->granted_us) / US_PER_MS;
    uint32_t rest_ms = holding->at_least_ms - MIN_OF(held_ms, holding->at_least_ms);
    enq_call call = 0;
    bool is_confirmed =
        enq_start_release_after(holding->client, holding->owner, keeps_minimum ? rest_ms : 0, 0, 0,
                                0, &call) == ENQ_OK &&
        enq_wait(holding->client, call, (int)timeout_ms) == ENQ_OK;
    enq_close(holding->client, 0);
    return is_confirmed;
}
