#include "tests/unit/table/fixture.h"

#include "common/base/memory.h"
#include "common/base/text.h"
#include "proto/client.pb-c.h"
#include "tests/unit/table/copies.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

Fixture f;

static const char mode_letters[] = "ESXORUVWC";
static const char default_name[] = "T";

// Turns the buffer into a string that lasts as long as the fixture, and empties it.
static const char *keep(Buffer *buffer) {
    buffer_append(buffer, "", 1);
    const char *kept = (const char *)arena_copy(&f.memory, buffer_bytes(buffer)).data;
    buffer_free(buffer);
    return kept;
}

static void append(Buffer *buffer, const char *separator, const char *piece) {
    buffer_append(buffer, separator, buffer->len > 0 ? strlen(separator) : 0);
    buffer_append(buffer, piece, strlen(piece));
}

const char *text(const char *format, ...) {
    char *made;
    va_list arguments;
    va_start(arguments, format);
    int len = vasprintf(&made, format, arguments);
    va_end(arguments);
    REQUIRE(len >= 0);
    return keep(&(Buffer){(uint8_t *)made, len, len + 1});
}

const char *repeated(const char *piece, size_t count) {
    Buffer all = {0};
    for (size_t i = 0; i < count; i++)
        append(&all, "", piece);
    return keep(&all);
}

static const char *printable(Bytes bytes) {
    Buffer shown = {0};
    text_append_printable(&shown, bytes);
    return keep(&shown);
}

static const char *slot_text(Bytes owner, uint32_t count) {
    return owner.len || count ? text("%s*%u", printable(owner), count) : "";
}

static const char *row_text(const RowView *row) {
    return text("%c %s %s/%s%s", mode_letters[row->mode], printable(row->argument),
                slot_text(row->owner, row->owner_count),
                slot_text(row->update_owner, row->update_count), row->backup ? "!" : "");
}

static const char *name_of(const ProtobufCEnumDescriptor *type, int value) {
    return protobuf_c_enum_descriptor_get_value(type, value)->name;
}

static const char *verdict_text(const Verdict *verdict) {
    Buffer out = {0};
    append(&out, "", name_of(&enq__result__descriptor, verdict->result));
    for (size_t i = 0; i < verdict->cycle_count; i++)
        append(&out, " ", printable(verdict->cycle[i]));
    return keep(&out);
}

static void finished(void *context, Ticket ticket, const Verdict *verdict) {
    append(context, "; ", text("%lu %s", ticket.id, verdict_text(verdict)));
}

static void taken_away(void *context, uint32_t session, int cause, const RowView *row) {
    f.counted_notices += !row;
    if (row)
        append(context, "; ",
               text("session %u %s %s", session, name_of(&enq__notice__cause__descriptor, cause),
                    row_text(row)));
}

const char *events(void) {
    return keep(&f.events);
}

void limit_table(size_t bytes_max, unsigned quota_percent) {
    f.bytes_max = bytes_max;
    f.quota_percent = quota_percent;
    table_serve(f.table,
                &(TableService){bytes_max, quota_percent, &f.deltas, taken_away, &f.events,
                                .slice_ns = f.slice_ns, .last_batch = &f.batch, &f.backed_up});
    f.served_ms = 0;
}

void fail_over(void) {
    waiters_free(f.waiters);
    discard_table(f.table);
    Records *records = f.replica;
    f.replica = copy_by_snapshot(records);
    f.table = index_fully(records, 1);
    cr_assert_not_null(f.table);
    limit_table(f.bytes_max, f.quota_percent);
    f.waiters = waiters_new(f.table, 2, finished, &f.events);
}

void pass_ms(uint64_t ms) {
    table_set_time(f.table, f.served_ms += ms, 0);
    settle();
}

void sync_backup(void) {
    records_free(f.backup);
    f.backup = copy_durable(f.replica);
    f.backed_up = f.batch;
}

void cut_power_without_sync(void) {
    records_free(f.replica);
    f.replica = copy_durable(f.backup);
    fail_over();
}

void cut_power(void) {
    sync_backup();
    cut_power_without_sync();
}

void fixture_start(void) {
    f = (Fixture){.replica = records_new(),
                  .caller = {.session = 1, .now_s = 1000},
                  .bytes_max = (size_t)256 * MIB,
                  .quota_percent = 50};
    fail_over();
}

void fixture_stop(void) {
    waiters_free(f.waiters);
    discard_table(f.table);
    records_free(f.replica);
    records_free(f.backup);
    buffer_free(&f.deltas);
    buffer_free(&f.events);
    arena_free(&f.memory);
}

void settle(void) {
    do {
        if (!f.leaves_work)
            finish_work(f.table);
        waiters_settle(f.waiters, f.steady_us, f.caller.now_s);
    } while (waiters_next_deadline_us(f.waiters) <= f.steady_us ||
             (!f.leaves_work && table_has_work(f.table)));
    REQUIRE(apply_deltas(f.replica, buffer_bytes(&f.deltas)));
    REQUIRE(records_checksum(f.replica) == records_checksum(table_records(f.table)));
    f.delta_bytes = f.deltas.len;
    f.deltas.len = 0;
    f.batch++;
}

static Bytes argument_of(const char *from, const char *end) {
    Buffer argument = {0};
    for (; from < end; from++) {
        if (*from == '@')
            append(&argument, "", "\uFFFF");
        else
            buffer_append(&argument, *from == '\\' ? ++from : from, 1);
    }
    return bytes_of_string(keep(&argument));
}

static Enq__Lock *lock_of(const char *from, const char *end) {
    Enq__Lock *lock = arena_allocate(&f.memory, sizeof *lock);
    enq__lock__init(lock);
    lock->mode = strchr(mode_letters, *from++) - mode_letters;
    lock->scope = *from == ' ' ? 0 : *from++ - '0';
    from++;
    const char *colon = memchr(from, ':', end - from);
    lock->name = colon ? bytes_of(from, colon - from) : bytes_of_string(default_name);
    lock->argument = argument_of(colon ? colon + 1 : from, end);
    return lock;
}

Enq__LockRequest *request_of(const char *owners, const char *locks) {
    Enq__LockRequest *request = arena_allocate(&f.memory, sizeof *request);
    enq__lock_request__init(request);
    const char *slash = strchrnul(owners, '/');
    request->owner = bytes_of(owners, slash - owners);
    request->update_owner = bytes_of_string(*slash ? slash + 1 : NULL);
    request->detached = f.detached;
    request->ttl_ms = f.ttl_ms;
    request->locks = arena_allocate(&f.memory, strlen(locks) * sizeof *request->locks);
    request->unlocks = arena_allocate(&f.memory, strlen(locks) * sizeof *request->unlocks);
    for (const char *end; *locks; locks = end + (*end == ',')) {
        end = strchrnul(locks, ',');
        if (*locks == '-')
            request->unlocks[request->n_unlocks++] = lock_of(locks + 1, end);
        else
            request->locks[request->n_locks++] = lock_of(locks, end);
    }
    return request;
}

// One of the four is set.
typedef struct {
    const Enq__LockRequest *lock;
    const Enq__Release *release;
    const Enq__HandOver *hand_over;
    const Enq__Renew *renew;
    Ticket ticket;
} Submission;

static bool try_submission(void *context, Search *search) {
    const Submission *what = context;
    Caller caller = f.caller;
    caller.search = search;
    f.last_waiter = NULL;
    if (what->lock)
        f.last_waiter = waiters_lock(f.waiters, &caller, what->lock, what->ticket,
                                     f.steady_us + WAIT_US, &f.verdict);
    else if (what->release)
        f.verdict = waiters_release(f.waiters, &caller, what->release);
    else if (what->renew)
        f.verdict = table_renew(f.table, &caller, what->renew);
    else
        f.verdict = waiters_hand_over(f.waiters, &caller, what->hand_over);
    return !f.verdict.is_put_off;
}

static const char *answer(Submission what) {
    until_answered(f.table, try_submission, &what);
    if (f.last_waiter)
        return "WAITS";
    const char *result = verdict_text(&f.verdict);
    settle();
    return result;
}

const char *submit(const Enq__LockRequest *request) {
    Ticket ticket = {.session = f.caller.session, .id = request->wait_ms ? ++f.last_ticket : 0};
    return answer((Submission){request, .ticket = ticket});
}

bool is_put_off(const char *owners, const char *locks) {
    return !try_submission(&(Submission){.lock = request_of(owners, locks)}, NULL);
}

const char *ask(const char *owners, const char *locks) {
    return submit(request_of(owners, locks));
}

const char *ask_waiting(const char *owners, const char *locks) {
    Enq__LockRequest *request = request_of(owners, locks);
    request->wait_ms = 1;
    return submit(request);
}

const char *renew(const char *owner, uint32_t ttl_ms, uint64_t token) {
    return answer(
        (Submission){.renew = &(Enq__Renew){.owner = bytes_of_string(owner), ttl_ms, token}});
}

const char *submit_release(const Enq__Release *request) {
    return answer((Submission){.release = request});
}

static const char *release_with(const char *owner, const char *update_owner,
                                bool keep_handed_over) {
    Enq__Release request = {.owner = bytes_of_string(owner),
                            .update_owner = bytes_of_string(update_owner),
                            .keep_handed_over = keep_handed_over};
    return submit_release(&request);
}

const char *release(const char *owner, const char *update_owner) {
    return release_with(owner, update_owner, false);
}

const char *release_unless_handed_over(const char *owner, const char *update_owner) {
    return release_with(owner, update_owner, true);
}

const char *hand_over(const char *update_owner) {
    Enq__HandOver request = {.update_owner = bytes_of_string(update_owner)};
    return answer((Submission){.hand_over = &request});
}

bool token_holds(const char *argument, uint64_t token) {
    Enq__TokenCheck check = {.name = bytes_of_string(default_name),
                             .argument = argument_of(argument, strchr(argument, 0)),
                             .token = token};
    return check_token_now(f.table, &check).result == ENQ__RESULT__OK;
}

static void each_row(Table *table, void (*visit)(void *, const RowView *), void *context) {
    Bytes everything = bytes_of_string(repeated("\uFFFF", ARGUMENT_CHARS_MAX));
    each_overlapping_now(table, bytes_of_string(default_name), everything, visit, context);
}

static void list_row(void *context, const RowView *row) {
    append(context, "; ", row_text(row));
}

const char *rows_in(Table *indexed) {
    Buffer list = {0};
    each_row(indexed, list_row, &list);
    return keep(&list);
}

const char *rows(void) {
    return rows_in(f.table);
}

static void take_first(void *context, const RowView *row) {
    if (!((RowView *)context)->id)
        *(RowView *)context = *row;
}

RowView oldest_row(void) {
    RowView row = {0};
    each_row(f.table, take_first, &row);
    return row;
}

const char *holder(void) {
    return f.verdict.holder ? row_text(f.verdict.holder) : "";
}
