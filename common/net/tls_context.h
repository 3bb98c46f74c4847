// The credentials that streams are made with, which a refresh replaces while streams live on.
#pragma once

#include "common/net/tls_credentials.h"

#include <pthread.h>

struct TlsContext {
    BIO_METHOD *socket_method;
    AccessLevel least;
    char *paths[PEM_KINDS];
    unsigned char digest[SHA256_DIGEST_LENGTH]; // Of the files in use.
    _Atomic uint64_t generation;

    pthread_mutex_t mutex; // For the rest. It is never held while a file is read.
    TlsCredentials current;
    // A renewed certificate may arrive before the other end has its authority. The one before it
    // then keeps this program connected.
    SSL_CTX *former;
    bool shows_former;
};

// NULL if memory is short.
SSL *context_begin(TlsContext *context, bool dials, uint64_t *generation);
// As trust_judge.
int context_judge(TlsContext *context, STACK_OF(X509) * chain);
bool context_has_replaced(TlsContext *context, const SSL *ssl);
// After the other end has refused our certificate. True if the next dial shows another.
bool context_try_another(TlsContext *context, const SSL *refused);
