#include "enqserver/grpc/translation.h"

#include "common/base/text.h"
#include "common/listing/answer.h"
#include "common/wire/frame.h"

#include <unistr.h>

enum {
    NS_PER_MS = 1000000,
    NS_PER_SECOND = 1000000000,
    // A wait ends this long before the deadline, so that its answer arrives in time. A grant that
    // came too late would hold its locks for a caller who does not know of them.
    DEADLINE_MARGIN_PERCENT = 10,
    DEADLINE_MARGIN_MS_MAX = 100,
};

typedef struct {
    LockCall *call;
    Enq__Request *request;
    uint64_t timeout_us;
    Arena *arena;
    const char *problem; // The first.
} Translation;

static void require(Translation *translation, bool condition, const char *problem) {
    if (!condition && !translation->problem)
        translation->problem = problem;
}

Bytes text_replaced(Bytes text, Bytes from, Bytes to, Arena *arena) {
    if (!text_contains(text, from))
        return text;
    uint8_t *replaced = arena_allocate(arena, text.len * to.len), *out = replaced;
    for (size_t at = 0; at < text.len;) {
        if (text.len - at >= from.len && memcmp(text.data + at, from.data, from.len) == 0) {
            out = mempcpy(out, to.data, to.len);
            at += from.len;
        } else {
            *out++ = text.data[at++];
        }
    }
    return bytes_of(replaced, out - replaced);
}

// Rounds up. The core refuses UINT32_MAX as too long.
static uint32_t milliseconds(Translation *translation, const Standard__Time *duration) {
    if (!duration)
        return 0;
    require(translation,
            duration->seconds >= 0 && duration->nanos >= 0 && duration->nanos < NS_PER_SECOND,
            "a duration is negative or malformed");
    uint64_t whole_ms = MIN_OF((uint64_t)duration->seconds, UINT32_MAX) * 1000;
    return MIN_OF(whole_ms + ((uint64_t)duration->nanos + NS_PER_MS - 1) / NS_PER_MS, UINT32_MAX);
}

static uint32_t ttl_ms_of(Translation *translation, const Standard__Time *ttl) {
    uint32_t ttl_ms = milliseconds(translation, ttl);
    require(translation, ttl_ms > 0, "the ttl is required: say how long the locks may last");
    return ttl_ms;
}

static uint32_t wait_ms_of(Translation *translation, const Standard__Time *wait) {
    uint32_t wait_ms = milliseconds(translation, wait);
    uint64_t timeout_ms = translation->timeout_us / US_PER_MS;
    timeout_ms -= MIN_OF(timeout_ms * DEADLINE_MARGIN_PERCENT / 100, DEADLINE_MARGIN_MS_MAX);
    if (wait_ms <= timeout_ms || wait_ms > WAIT_MS_MAX)
        return wait_ms;
    translation->call->waits_until_deadline = true;
    return timeout_ms;
}

static Bytes owner_of(Translation *translation, Bytes owner) {
    require(translation, owner.len > 0, "the owner is required: make up a unique id");
    require(translation, text_is_valid(owner), "the owner is not valid UTF-8, or has a NUL");
    LockCall *call = translation->call;
    call->owner_len = MIN_OF(owner.len, sizeof call->owner); // The core refuses a longer one.
    if (owner.len > 0)
        memcpy(call->owner, owner.data, call->owner_len);
    return owner;
}

static const Enq__V1__Grant *grant_of(Translation *translation, const Enq__V1__Grant *grant) {
    static const Enq__V1__Grant none = ENQ__V1__GRANT__INIT;
    grant = grant ? grant : &none;
    require(translation, grant->token > 0 && grant->serial > 0,
            "the grant is missing or incomplete: pass the one that Acquire returned");
    owner_of(translation, grant->owner);
    translation->call->token = grant->token;
    return grant;
}

static Bytes plain_argument(Translation *translation, Bytes argument) {
    require(translation, !text_contains(argument, native_wildcard()),
            "an argument contains U+FFFF: ask for a wildcard with the field `wildcard`");
    return argument;
}

static Bytes argument_of(Translation *translation, const Enq__V1__Lock *lock) {
    Bytes wildcard = lock->wildcard;
    if (bytes_equal(wildcard, native_wildcard()))
        return lock->argument;
    plain_argument(translation, lock->argument);
    if (wildcard.len == 0)
        return lock->argument;
    require(translation, u8_mblen(wildcard.data, wildcard.len) == (int)wildcard.len,
            "the wildcard is not a single character");
    if (translation->problem || lock->argument.len > PATTERN_BYTES_MAX) // Too long as it is.
        return lock->argument;
    return text_replaced(lock->argument, wildcard, native_wildcard(), translation->arena);
}

static Enq__Lock *lock_of(Translation *translation, const Enq__V1__Lock *asked) {
    static const Enq__Mode modes[][2] = {
        [ENQ__V1__MODE__EXCLUSIVE] = {ENQ__MODE__E, ENQ__MODE__V},
        [ENQ__V1__MODE__SHARED] = {ENQ__MODE__S, ENQ__MODE__W},
        [ENQ__V1__MODE__STRICTLY_EXCLUSIVE] = {ENQ__MODE__X, ENQ__MODE__U},
        [ENQ__V1__MODE__OPTIMISTIC] = {ENQ__MODE__O, ENQ__MODE__W},
        [ENQ__V1__MODE__PROMOTE] = {ENQ__MODE__R, ENQ__MODE__C},
    };
    Enq__Lock *lock = message_new(&enq__lock__descriptor, translation->arena);
    lock->name = asked->name;
    lock->argument = argument_of(translation, asked);
    bool is_known = (unsigned)asked->mode < ARRAY_COUNT(modes);
    require(translation, is_known, "a lock has a mode that this server does not know");
    if (is_known)
        lock->mode = modes[asked->mode][asked->check_only != 0];
    return lock;
}

static Enq__Labels *labels_of(Translation *translation, const Enq__V1__Labels *given) {
    Enq__Labels *labels = message_new(&enq__labels__descriptor, translation->arena);
    *labels = (Enq__Labels){labels->base,  given->user, given->client, given->transaction,
                            given->object, given->host, given->process};
    return labels;
}

static void translate_acquire(Translation *translation, const void *message) {
    const Enq__V1__AcquireRequest *asked = message;
    Enq__LockRequest *body = message_new(&enq__lock_request__descriptor, translation->arena);
    translation->request->body_case = ENQ__REQUEST__BODY_LOCK;
    translation->request->lock = body;
    body->owner = owner_of(translation, asked->owner);
    require(translation, asked->n_locks > 0, "the request names no lock");
    body->n_locks = MIN_OF(asked->n_locks, LOCKS_PER_REQUEST_MAX + 1); // Enough to be refused.
    body->locks = messages_new(body->n_locks, translation->arena);
    for (size_t index = 0; index < body->n_locks; index++)
        body->locks[index] = lock_of(translation, asked->locks[index]);
    body->ttl_ms = ttl_ms_of(translation, asked->ttl);
    body->wait_ms = wait_ms_of(translation, asked->wait);
    body->labels = asked->labels ? labels_of(translation, asked->labels) : NULL;
}

static void translate_renew(Translation *translation, const void *message) {
    const Enq__V1__RenewRequest *asked = message;
    Enq__Renew *body = message_new(&enq__renew__descriptor, translation->arena);
    translation->request->body_case = ENQ__REQUEST__BODY_RENEW;
    translation->request->renew = body;
    const Enq__V1__Grant *grant = grant_of(translation, asked->grant);
    body->owner = grant->owner;
    body->token = grant->token;
    body->ttl_ms = ttl_ms_of(translation, asked->ttl);
}

static void translate_release(Translation *translation, const void *message) {
    const Enq__V1__ReleaseRequest *asked = message;
    Enq__Release *body = message_new(&enq__release__descriptor, translation->arena);
    translation->request->body_case = ENQ__REQUEST__BODY_RELEASE;
    translation->request->release = body;
    const Enq__V1__Grant *grant = grant_of(translation, asked->grant);
    body->owner = grant->owner;
    body->serial = grant->serial;
}

static void translate_check(Translation *translation, const void *message) {
    const Enq__V1__CheckRequest *asked = message;
    Enq__TokenCheck *body = message_new(&enq__token_check__descriptor, translation->arena);
    translation->request->body_case = ENQ__REQUEST__BODY_CHECK_TOKEN;
    translation->request->check_token = body;
    require(translation, asked->lock, "the request names no lock");
    require(translation, asked->token > 0, "the token is required");
    if (!asked->lock)
        return;
    body->name = asked->lock->name;
    body->argument = argument_of(translation, asked->lock);
    body->token = asked->token;
}

static Enq__Pattern *pattern_of(Translation *translation, Bytes text, Enq__Pattern__Kind kind) {
    if (text.len == 0)
        return NULL;
    Enq__Pattern *pattern = message_new(&enq__pattern__descriptor, translation->arena);
    pattern->text = text;
    pattern->kind = kind;
    return pattern;
}

static uint64_t cursor_of(Translation *translation, Bytes page_token) {
    uint64_t cursor = 0;
    for (size_t at = 0; at < page_token.len && !translation->problem; at++) {
        unsigned digit = page_token.data[at] - '0';
        cursor = cursor * 10 + digit;
        require(translation, digit <= 9 && cursor <= TABLE_ID_END,
                "the page token is not one that List returned");
    }
    return cursor;
}

static void translate_list(Translation *translation, const void *message) {
    const Enq__V1__ListRequest *asked = message;
    Arena *arena = translation->arena;
    Enq__InspectRequest *body = message_new(&enq__inspect_request__descriptor, arena);
    translation->request->body_case = ENQ__REQUEST__BODY_INSPECT;
    translation->request->inspect = body;
    body->command_case = ENQ__INSPECT_REQUEST__COMMAND_LIST;
    body->list = message_new(&enq__list_request__descriptor, arena);
    body->list->limit = asked->page_size;
    body->list->cursor = cursor_of(translation, asked->page_token);
    Enq__Filter *filter = body->list->filter = message_new(&enq__filter__descriptor, arena);
    filter->name = pattern_of(translation, asked->name, ENQ__PATTERN__KIND__WHOLE);
    filter->owner = pattern_of(translation, asked->owner, ENQ__PATTERN__KIND__WHOLE);
    filter->argument = pattern_of(translation, plain_argument(translation, asked->argument_prefix),
                                  ENQ__PATTERN__KIND__PREFIX);
}

Enq__Request *call_to_request(LockCall *call, Method method, Bytes message, uint64_t timeout_us,
                              Arena *arena, GrpcStatus *status) {
    static const struct {
        const ProtobufCMessageDescriptor *type;
        void (*translate)(Translation *translation, const void *message);
    } methods[] = {
        [METHOD_ACQUIRE] = {&enq__v1__acquire_request__descriptor, translate_acquire},
        [METHOD_RENEW] = {&enq__v1__renew_request__descriptor, translate_renew},
        [METHOD_RELEASE] = {&enq__v1__release_request__descriptor, translate_release},
        [METHOD_CHECK] = {&enq__v1__check_request__descriptor, translate_check},
        [METHOD_LIST] = {&enq__v1__list_request__descriptor, translate_list},
    };
    REQUIRE(method < ARRAY_COUNT(methods) && methods[method].type);
    *call = (LockCall){.method = method};
    Translation translation = {call, message_new(&enq__request__descriptor, arena), timeout_us,
                               arena, NULL};
    const void *decoded = frame_decode(methods[method].type, message, arena);
    require(&translation, decoded, "the message is not a request of this method");
    if (decoded)
        methods[method].translate(&translation, decoded);
    if (!translation.problem)
        return translation.request;
    *status = grpc_status(GRPC_INVALID_ARGUMENT, translation.problem);
    return NULL;
}
