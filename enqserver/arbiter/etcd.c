// A thread of its own talks to etcd, so that TLS delays no request.
#include "enqserver/arbiter/etcd.h"

#include "common/base/memory.h"
#include "enqserver/arbiter/etcd_client.h"

#include <stdatomic.h>
#include <stdlib.h>

enum {
    POLL_MS = 1000
};

typedef struct {
    Arbiter arbiter;
    const char *key;
    ArbiterAnswer answer;
    void *context;

    EtcdClient *client;
    uv_thread_t thread;
    uv_async_t answered;
    // One call is outstanding at a time. Whoever takes one of these out owns it.
    char *_Atomic request;
    EtcdAnswer *_Atomic reply;
    atomic_bool stopping;
} EtcdArbiter;

static void talk_to_etcd(void *context) {
    EtcdArbiter *etcd = context;
    while (!etcd->stopping) {
        char *request = atomic_exchange(&etcd->request, NULL);
        if (request)
            etcd_client_begin(etcd->client, request);
        free(request);
        EtcdAnswer answer;
        if (etcd_client_poll(etcd->client, &answer)) {
            etcd->reply = memcpy(allocate_zeroed(sizeof answer), &answer, sizeof answer);
            uv_async_send(&etcd->answered);
        }
    }
}

static void deliver_answer(uv_async_t *answered) {
    EtcdArbiter *etcd = answered->data;
    EtcdAnswer *reply = atomic_exchange(&etcd->reply, NULL);
    if (reply)
        etcd->answer(etcd->context, reply->record, *reply->problem ? reply->problem : NULL);
    free(reply);
}

static void submit(EtcdArbiter *etcd, char *request) {
    REQUIRE(atomic_exchange(&etcd->request, request) == NULL);
    etcd_client_wake(etcd->client);
}

static void read_record(Arbiter *arbiter) {
    EtcdArbiter *etcd = (EtcdArbiter *)arbiter;
    submit(etcd, etcd_txn_read(etcd->key));
}

static void swap_record(Arbiter *arbiter, Record expected, Record wanted,
                        const char *replica_host) {
    (void)replica_host; // Nothing is placed by it here.
    EtcdArbiter *etcd = (EtcdArbiter *)arbiter;
    submit(etcd, etcd_txn_swap(etcd->key, expected, wanted));
}

Arbiter *etcd_arbiter_new(uv_loop_t *loop, const Config *config, ArbiterAnswer answer,
                          void *context) {
    EtcdEndpoints endpoints;
    if (!etcd_settings_read(config, &endpoints))
        return NULL;
    EtcdArbiter *etcd = allocate_zeroed(sizeof *etcd);
    etcd->arbiter = (Arbiter){
        .read = read_record, .try_write = read_record, .swap = swap_record, .poll_ms = POLL_MS};
    etcd->key = config->etcd_key;
    etcd->answer = answer;
    etcd->context = context;
    etcd->client = etcd_client_new(&endpoints, config);
    etcd->answered.data = etcd;
    REQUIRE(uv_async_init(loop, &etcd->answered, deliver_answer) == 0);
    REQUIRE(uv_thread_create(&etcd->thread, talk_to_etcd, etcd) == 0);
    return &etcd->arbiter;
}

static void free_closed(uv_handle_t *answered) {
    free(answered->data);
}

void etcd_arbiter_free(Arbiter *arbiter) {
    EtcdArbiter *etcd = (EtcdArbiter *)arbiter;
    etcd->stopping = true;
    etcd_client_wake(etcd->client);
    uv_thread_join(&etcd->thread);
    etcd_client_free(etcd->client);
    free(etcd->request);
    free(etcd->reply);
    uv_close((uv_handle_t *)&etcd->answered, free_closed);
}
