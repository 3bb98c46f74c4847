#include "deploy/enqctl/frame/process.h"

#include <signal.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <time.h>

static volatile sig_atomic_t caught_signal;

void sleep_ms(uint64_t ms) {
    struct timespec span = timespec_of(ms * US_PER_MS);
    nanosleep(&span, NULL);
}

uint32_t random_number(void) {
    return arc4random();
}

uint64_t raise_descriptor_limit(void) {
    struct rlimit limit = {0};
    getrlimit(RLIMIT_NOFILE, &limit);
    uint64_t before = limit.rlim_cur;
    limit.rlim_cur = limit.rlim_max;
    return setrlimit(RLIMIT_NOFILE, &limit) == 0 ? limit.rlim_cur : before;
}

static void remember_signal(int number) {
    caught_signal = number;
}

void catch_stop_signals(void) {
    caught_signal = 0;
    struct sigaction action = {.sa_handler = remember_signal, .sa_flags = SA_RESETHAND};
    struct sigaction hang_up;
    sigaction(SIGINT, &action, NULL);
    sigaction(SIGTERM, &action, NULL);
    sigaction(SIGHUP, NULL, &hang_up);
    if (hang_up.sa_handler != SIG_IGN) // As under nohup.
        sigaction(SIGHUP, &action, NULL);
}

int stop_signal(void) {
    return caught_signal;
}
