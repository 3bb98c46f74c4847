#include "tests/sim/grants.h"

#include "common/base/memory.h"
#include "tests/sim/checker.h"
#include "tests/sim/copies.h"

enum {
    GRANTS_MAX = 8192
};

typedef struct {
    Owner *owner;
    Keys keys;
    char mode; // 'R' for a promotion.
    uint64_t token, table_id, told_us;
} Grant;

static Grant grants[GRANTS_MAX];
static size_t count;

#define EACH_GRANT(grant) for (const Grant *(grant) = grants; (grant) < grants + count; (grant)++)

void grants_begin(void) {
    count = 0;
}

bool is_owed_in(const Owner *owner, uint64_t table_id) {
    return owner->granted_to->table_id == table_id ||
           (owner->binding != BOUND_TO_SESSION && !copies.backup_is_at_risk);
}

bool mode_refuses(char held, char asked) {
    if (held != 'S' && held != 'O')
        return true;
    return asked == 'E' || asked == 'X' || (asked == 'R' && held == 'S');
}

// ---- A promotion ends the foreign O locks that it overlaps ----

static bool may_be_promoted_away_before(const Owner *owner, const char *argument, uint64_t token) {
    const Owner *rival;
    for (size_t index = 0; owner->mode == 'O' && (rival = checker_owner(index)); index++) {
        bool has_promoted =
            rival->promotion_token > owner->first_token && rival->promotion_token < token;
        if (rival != owner && (has_promoted || rival->may_promote) &&
            keys_overlap_argument(rival->keys, argument))
            return true;
    }
    return false;
}

bool may_be_promoted_away(const Owner *owner, const char *argument) {
    return !owner->promotion_token && may_be_promoted_away_before(owner, argument, UINT64_MAX);
}

static bool is_promotion_against(const Grant *grant, const Owner *owner) {
    return grant->mode == 'R' && grant->owner != owner && owner->mode == 'O' &&
           owner->first_token != 0 && owner->first_token < grant->token;
}

bool was_promoted_away(const Owner *owner, const char *argument, const Owner *asker) {
    if (owner->mode != 'O' || owner->promotion_token)
        return false;
    EACH_GRANT(grant) {
        if (is_promotion_against(grant, owner) && grant->told_us < asker->called_us &&
            grant->table_id == asker->caller->table_id &&
            keys_overlap_argument(grant->keys, argument))
            return true;
    }
    return false;
}

// ---- Promise 2: no grant collides with a lock that is held ----

// Until when `holder` had every right to rely on its locks, against a grant in that table.
static uint64_t relied_until_us(const Owner *holder, uint64_t table_id) {
    if (holder->binding == BOUND_TO_SESSION)
        return MIN_OF(holder->let_go_us, holder->granted_to->safe_until_us);
    return is_owed_in(holder, table_id) ? holder->let_go_us : 0;
}

// An argument of the earlier grant that had to be gone before the later one, or NULL.
static const char *in_the_way(const Grant *earlier, const Grant *later) {
    if (!mode_refuses(earlier->mode, later->mode))
        return NULL;
    for (unsigned index = 0; index < earlier->keys.count; index++) {
        const char *argument = earlier->keys.arguments[index];
        if (keys_overlap_argument(later->keys, argument) &&
            (earlier->mode != 'O' ||
             !may_be_promoted_away_before(earlier->owner, argument, later->token)))
            return argument;
    }
    return NULL;
}

// Tokens give the order of the grants, so the earlier holder must have been done by the time that
// the later one was told.
static void check_pair(const Grant *earlier, const Grant *later) {
    bool relied = relied_until_us(earlier->owner, later->table_id) >= later->told_us;
    const char *argument = relied ? in_the_way(earlier, later) : NULL;
    if (argument)
        violation("promise 2: %s was granted %c on %s while %s held %c on %s", later->owner->id,
                  later->mode, later->keys.arguments[0], earlier->owner->id, earlier->mode,
                  argument);
    if (later->mode == 'R' && is_promotion_against(earlier, later->owner) &&
        keys_overlap(earlier->keys, later->keys))
        violation("promise 2: %s promoted a lock that the promotion of %s had ended",
                  later->owner->id, earlier->owner->id);
}

// An owner's locks go all at once. So a grant of one of them shows that it holds none.
static void infer_release(const Grant *earlier, const Grant *later) {
    Owner *holder = earlier->owner;
    if (holder->empty_since_us == NEVER && !holder->may_lock && holder->last_token < later->token &&
        earlier->table_id == later->table_id && earlier->mode != 'O' && in_the_way(earlier, later))
        holder->empty_since_us = later->told_us;
}

static void compare_with_earlier(const Grant *later, void (*rule)(const Grant *, const Grant *)) {
    EACH_GRANT(earlier) {
        if (earlier->token < later->token && earlier->owner != later->owner)
            rule(earlier, later);
    }
}

void grants_add(Owner *owner, uint64_t token) {
    EACH_GRANT(other) {
        if (other->token == token)
            violation("promise 4: %s and %s got the same token", other->owner->id, owner->id);
    }
    REQUIRE(count < GRANTS_MAX);
    Grant *grant = &grants[count++];
    *grant = (Grant){
        owner, owner->asked, asked_mode(owner), token, owner->caller->table_id, timeline.now_us};
    compare_with_earlier(grant, check_pair);
    compare_with_earlier(grant, infer_release);
}

void grants_review(void) {
    EACH_GRANT(grant) {
        compare_with_earlier(grant, check_pair);
    }
}
