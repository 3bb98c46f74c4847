// A serving table with a queue and a replica, and a short notation for requests and rows.
//
// Owners are "dialog/update", or one id for both. Locks are separated by commas: a mode, perhaps a
// scope, a blank, perhaps "NAME:", and the argument. "-" in front makes an unlock. "@" is the
// wildcard, and "\@" a real one. So: ask("d/u", "E1 AB@,-S MARA:7").
// A row reads as "E AB@ d*1/u*2", with "!" after a handed-over slot.
#pragma once

#include "common/base/limits.h"
#include "enqserver/queue/waiters.h"

#include <criterion/criterion.h>

enum {
    WAIT_US = 1000
};

typedef struct {
    Table *table;
    Records *replica;
    Waiters *waiters;
    Caller caller; // Tests change these as they go.
    bool detached;
    uint32_t ttl_ms;
    uint64_t steady_us;

    Verdict verdict;    // The latest.
    size_t delta_bytes; // Of the latest request.
    uint64_t last_ticket;
    Waiter *last_waiter;
    size_t bytes_max;
    unsigned quota_percent;
    uint32_t slice_ns; // Takes effect with limit_table.
    bool leaves_work;  // Requests return without waiting for the table's sweeps.
    size_t counted_notices;
    uint64_t served_ms, batch, backed_up;
    Records *backup; // As of the last sync.
    Buffer deltas, events;
    Arena memory;
} Fixture;

extern Fixture f;

void fixture_start(void);
void fixture_stop(void);
#define TABLE_SUITE(name)                                                                          \
    TestSuite(name, .init = fixture_start, .fini = fixture_stop, .timeout = 60)

void limit_table(size_t bytes_max, unsigned quota_percent);
// The replica takes over.
void fail_over(void);
// Lets the table's clock run.
void pass_ms(uint64_t ms);
void sync_backup(void);
// A new table starts from the backup.
void cut_power_without_sync(void);
void cut_power(void);
// Settles the queue, and checks that the deltas bring the replica in sync.
void settle(void);

__attribute__((format(printf, 1, 2))) const char *text(const char *format, ...);
const char *repeated(const char *piece, size_t count);
Enq__LockRequest *request_of(const char *owners, const char *locks);

// Each returns the name of the result, or "WAITS".
const char *submit(const Enq__LockRequest *request);
const char *ask(const char *owners, const char *locks);
const char *ask_waiting(const char *owners, const char *locks); // For WAIT_US.
// Tries it once, as a request that has just arrived.
bool is_put_off(const char *owners, const char *locks);
const char *release(const char *owner, const char *update_owner);
const char *release_unless_handed_over(const char *owner, const char *update_owner);
const char *submit_release(const Enq__Release *request);
const char *renew(const char *owner, uint32_t ttl_ms, uint64_t token);
const char *hand_over(const char *update_owner);
bool token_holds(const char *argument, uint64_t token);

// The rows of the default name, oldest first, separated by "; ".
const char *rows(void);
const char *rows_in(Table *indexed);
RowView oldest_row(void);
const char *holder(void);
// Since the last call: "3 OK" for the waiter that was third to ask, and notices as
// "session 1 DELETED E AB /u*1".
const char *events(void);

#define IS(actual, expected)                                                                       \
    do {                                                                                           \
        const char *actual_ = (actual), *expected_ = (expected);                                   \
        if (strcmp(actual_, expected_) != 0)                                                       \
            cr_assert_fail("%s is \"%s\", not \"%s\"", #actual, actual_, expected_);               \
    } while (0)
#define GRANT(owners, locks) IS(ask(owners, locks), "OK")
#define QUEUE(owners, locks) IS(ask_waiting(owners, locks), "WAITS")
