// Requests that wait for a party of owners, and requests that come back to their place.
#include "common/base/memory.h"
#include "tests/unit/table/fixture.h"

#include <stdlib.h>

TABLE_SUITE(parties);
TABLE_SUITE(returning);

static const char *ask_as(const char *owners, const char *locks, const char *outer,
                          uint64_t waited_us) {
    Enq__LockRequest *request = request_of(owners, locks);
    request->wait_ms = 1;
    request->waited_us = waited_us;
    request->party = (Bytes[]){bytes_of_string(outer)};
    request->n_party = outer != NULL;
    return submit(request);
}

Test(parties, nested_locks_in_opposite_order_are_a_deadlock) {
    GRANT("a1", "E 1");
    GRANT("b1", "E1 2");
    IS(ask_as("a2", "E 2", "a1", 0), "WAITS");
    IS(ask_as("b2", "E 1", "b1", 0), "DEADLOCK b1 a1");
    release("b1", "");
    IS(events(), "1 OK");
}

Test(parties, waiting_for_the_own_party_is_a_deadlock) {
    GRANT("outer", "E 1");
    IS(ask_as("inner", "E 1", "outer", 0), "DEADLOCK outer");
}

Test(parties, a_party_passes_those_who_wait_for_it) {
    GRANT("outer", "S 1");
    QUEUE("writer", "E 1");
    IS(ask_as("inner", "S 1", "outer", 0), "OK");
}

Test(parties, a_cycle_is_found_behind_a_long_queue) {
    GRANT("a1", "E 1");
    GRANT("b1", "E 2");
    IS(ask_as("a2", "E 2", "a1", 0), "WAITS");
    for (int i = 0; i < 300; i++)
        QUEUE(text("other%d", i), "E 2");
    IS(ask_as("b2", "E 1", "b1", 0), "DEADLOCK b1 a1");
}

Test(parties, a_party_has_a_limit) {
    IS(ask_as("a", "E 1", "", 0), "INVALID");
    Enq__LockRequest *request = request_of("a", "E 1");
    request->party = arena_allocate(&f.memory, (PARTY_OWNERS_MAX + 1) * sizeof(Bytes));
    while (request->n_party < PARTY_OWNERS_MAX)
        request->party[request->n_party++] = bytes_of_string("b");
    IS(submit(request), "OK");
    request->party[request->n_party++] = bytes_of_string("b");
    IS(submit(request), "INVALID");
}

Test(returning, waiters_are_granted_in_the_order_in_which_they_began_to_wait) {
    GRANT("holder", "E 1");
    f.steady_us = 10000;
    QUEUE("d", "E 1");
    IS(ask_as("b", "S 1", NULL, 2000), "WAITS");
    IS(ask_as("a", "E @", NULL, UINT64_MAX), "WAITS");
    IS(ask_as("c", "E 1", NULL, 1000), "WAITS");
    const char *owners[] = {"holder", "a", "b", "c"};
    for (size_t i = 0; i < ARRAY_COUNT(owners); i++)
        release("", owners[i]);
    IS(events(), "3 OK; 2 OK; 4 OK; 1 OK");
}

Test(returning, a_waiter_stays_behind_one_whose_owner_it_waits_for) {
    GRANT("a", "S 1");
    GRANT("b", "S 1");
    f.steady_us = 10000;
    QUEUE("a", "E 1");
    IS(ask_as("early", "E 1", NULL, 5000), "WAITS");
    release("", "b");
    IS(events(), "1 OK");
}

// Whoever does not wait lets go. If some are left waiting then, a cycle was missed.
Test(returning, random_queues_always_drain) {
    enum {
        OWNERS = 8
    };
    for (int round = 0; round < 3000; round++) {
        f.steady_us += 100000;
        bool waits[OWNERS + 1] = {false};
        uint64_t tickets[OWNERS] = {0};
        for (int owner = 0; owner < OWNERS; owner++)
            ask(text("outer%d", owner), text("%c %ld", "ESS"[random() % 3], random() % 6));
        for (int owner = 0; owner < OWNERS; owner++) {
            const char *outer = text("outer%d", owner);
            const char *locks = text("%c %ld", "EES"[random() % 3], random() % 6);
            bool is_nested = random() % 2;
            const char *result =
                ask_as(is_nested ? text("inner%d", owner) : outer,
                       random() % 3 ? locks : text("%s,E %ld", locks, random() % 6),
                       is_nested ? outer : NULL, random() % 2 * (random() % 50000));
            waits[owner] = strcmp(result, "WAITS") == 0;
            tickets[owner] = f.last_ticket;
        }
        for (int pass = 0; pass <= OWNERS; pass++) {
            const char *ended = text("; %s", events());
            for (int owner = 0; owner < OWNERS; owner++) {
                waits[owner] &= !strstr(ended, text("; %lu ", tickets[owner]));
                if (!waits[owner]) {
                    release("", text("outer%d", owner));
                    release("", text("inner%d", owner));
                }
            }
        }
        cr_assert_eq(waiters_count(f.waiters), 0, "round %d", round);
        IS(rows(), "");
        arena_reset(&f.memory);
    }
}
