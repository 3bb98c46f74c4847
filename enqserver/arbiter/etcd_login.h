// Logging in to an etcd that has users and roles.
#pragma once

#include "enqserver/arbiter/etcd_txn.h"

// Reads NAME:PASSWORD from a file. Returns the request's body, for the caller to free, or else NULL
// and a `problem` that quotes nothing of the file.
char *etcd_login_request(const char *path, const char **problem);

// Returns the token, for the caller to free. It is empty if this etcd has no users. Or else NULL,
// and sets `failure`.
char *etcd_login_token(long http_status, Bytes body, EtcdAnswer *failure);
