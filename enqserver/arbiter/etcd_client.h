// Sends one transaction to every member of an etcd cluster at once, and takes the first answer.
// So a member that is frozen or cut off costs no time, and every connection stays warm. The
// record's transactions may run any number of times, since no epoch is ever written twice.
#pragma once

#include "enqserver/arbiter/etcd_settings.h"
#include "enqserver/arbiter/etcd_txn.h"

typedef struct EtcdClient EtcdClient;

// `config` must outlive it.
EtcdClient *etcd_client_new(const EtcdEndpoints *endpoints, const Config *config);
void etcd_client_free(EtcdClient *client);

// Starts a call; the last one must have been answered.
void etcd_client_begin(EtcdClient *client, const char *body);
// Waits for something to happen. Returns true, once for each call, with its answer.
bool etcd_client_poll(EtcdClient *client, EtcdAnswer *answer);
// Ends the present or the next wait. The only call that another thread may make.
void etcd_client_wake(EtcdClient *client);
