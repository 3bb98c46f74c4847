// What the kinds of benchmark share.
#pragma once

#include "deploy/enqctl/frame/client_loop.h"
#include "deploy/enqctl/frame/connect.h"

enum {
    BENCH_OWNER_CHARS = 24,
    BENCH_OWNER_SIZE = BENCH_OWNER_CHARS + 1,
};

typedef struct {
    Ctl *ctl;
    const char *name;
    const char *pattern; // Of the arguments.
    char mode;
    uint32_t run; // Random, so that benchmarks side by side never meet.
    uint64_t duration_us;
} Bench;

// An argument that counts up in place.
typedef struct {
    size_t digits_start, digits_end;
    char text[ENQ_ARGUMENT_SIZE];
} Key;

// The first key of this connection.
void key_start(Key *key, const Bench *bench, uint32_t connection);

static inline void key_advance(Key *key) {
    for (size_t at = key->digits_end; at-- > key->digits_start;) {
        if (key->text[at]++ != '9')
            return;
        key->text[at] = '0';
    }
}

void bench_make_owner(const Bench *bench, uint32_t number, char owner[BENCH_OWNER_SIZE]);
// Adds a member with a session of its own, or ends the program.
void bench_connect(const Bench *bench, ClientLoop *loop, Member *member);
// False for a reply that is no answer. Ends the program on a refusal or a lock that was not held.
bool bench_check_reply(const Bench *bench, const enq_reply *reply);

int bench_throughput(const Bench *bench);
int bench_fill(const Bench *bench);
int bench_handoff(const Bench *bench);
