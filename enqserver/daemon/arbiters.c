#include "enqserver/daemon/arbiters.h"

#include "enqserver/arbiter/cib.h"

Arbiter *arbiter_new(uv_loop_t *loop, const Config *config, ArbiterAnswer answer, void *context) {
    switch (config->arbiter) {
    case ARBITER_CIB:
        return cib_arbiter_new(loop, config, answer, context);
    default:
        return NULL;
    }
}

void arbiter_free(Arbiter *arbiter, const Config *config) {
    switch (config->arbiter) {
    case ARBITER_CIB:
        cib_arbiter_free(arbiter);
        break;
    default:
        break;
    }
}
