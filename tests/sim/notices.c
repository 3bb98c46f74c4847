#include "tests/sim/notices.h"

#include "common/base/memory.h"
#include "tests/sim/checker.h"
#include "tests/sim/grants.h"

static bool has_cause(const Owner *owner, const Enq__Notice *notice) {
    const char *argument = keys_spelling(owner->keys, notice->row->argument);
    if (notice->cause == ENQ__NOTICE__CAUSE__PROMOTED)
        return argument && may_be_promoted_away(owner, argument);
    return argument && notice->cause == ENQ__NOTICE__CAUSE__RELEASED && owner->released_by_another;
}

void notices_take(Tenancy *session, const Enq__Notice *notice) {
    checker_count()->notices++;
    Owner *owner = notice->row ? checker_owner_named(notice->row->update_owner) : NULL;
    if (!owner || owner->first_caller != session)
        violation("a session was told of the loss of a lock that it never had");
    else if (!has_cause(owner, notice))
        violation("%s was told of a loss that nothing explains", owner->id);
    else if (++owner->notices_got > owner->keys.count)
        violation("%s was told twice of one loss", owner->id);
}

void notices_take_gap(Tenancy *session, uint64_t missed) {
    checker_count()->gaps++;
    session->notices_missed += missed;
    uint64_t most = 0;
    const Owner *owner;
    for (size_t index = 0; (owner = checker_owner(index)); index++)
        if (owner->first_caller == session && (owner->released_by_another || owner->mode == 'O'))
            most += owner->keys.count - owner->notices_got;
    if (session->notices_missed > most)
        violation("a session has missed more notices than it can have lost locks");
}

static unsigned untold(const Owner *owner) {
    return owner->notices_owed - MIN_OF(owner->notices_owed, owner->notices_got);
}

static bool gaps_cover_the_untold(const Tenancy *session) {
    uint64_t sum = 0;
    const Owner *owner;
    for (size_t index = 0; (owner = checker_owner(index)); index++)
        sum += owner->granted_to == session ? untold(owner) : 0;
    return sum <= session->notices_missed;
}

const Owner *notices_first_untold(void) {
    const Owner *owner;
    for (size_t index = 0; (owner = checker_owner(index)); index++)
        if (untold(owner) > 0 && !owner->granted_to->over &&
            !gaps_cover_the_untold(owner->granted_to))
            break;
    return owner;
}
