// What the two halves of the TLS layer share.
#pragma once

#include "common/net/tls.h"

#include <openssl/ssl.h>

struct TlsContext {
    SSL_CTX *ssl;
    BIO_METHOD *socket_method;
    TlsIdentity identity;
};

AccessLevel certificate_access(const X509 *certificate);
void certificate_identity(const X509 *certificate, TlsIdentity *identity);
// The oldest error in OpenSSL's queue, which is the cause of the others. Empties the queue.
const char *openssl_problem(void);
