#include "enqserver/arbiter/arbiters.h"

#include "enqserver/arbiter/cib.h"
#include "enqserver/arbiter/etcd.h"

Arbiter *arbiter_new(uv_loop_t *loop, const Config *config, ArbiterAnswer answer, void *context) {
    switch (config->arbiter) {
    case ARBITER_CIB:
        return cib_arbiter_new(loop, config, answer, context);
    case ARBITER_ETCD:
        return etcd_arbiter_new(loop, config, answer, context);
    default:
        return NULL;
    }
}

void arbiter_free(Arbiter *arbiter, const Config *config) {
    switch (config->arbiter) {
    case ARBITER_CIB:
        cib_arbiter_free(arbiter);
        break;
    case ARBITER_ETCD:
        etcd_arbiter_free(arbiter);
        break;
    default:
        break;
    }
}
