#include "enqserver/daemon/arbiters.h"

Arbiter *arbiter_new(uv_loop_t *loop, const Config *config, ArbiterAnswer answer, void *context) {
    (void)loop;
    (void)answer;
    (void)context;
    switch (config->arbiter) {
    default:
        return NULL;
    }
}

void arbiter_free(Arbiter *arbiter, const Config *config) {
    (void)arbiter;
    switch (config->arbiter) {
    default:
        break;
    }
}
