// A certificate, its key and whom it trusts, as one reading of the files gave them.
#pragma once

#include "common/net/tls_certificate.h"
#include "common/net/tls_trust.h"

#include <openssl/ssl.h>

typedef struct {
    SSL_CTX *ssl;
    Trust trust;
    TlsSummary summary;
} TlsCredentials;

// Both start zeroed. Free `credentials` after a failure too.
bool credentials_load(TlsCredentials *credentials, const PemFiles *files, AccessLevel least,
                      const TlsCredentials *before);
void credentials_free(TlsCredentials *credentials);

static inline bool credentials_show(const TlsCredentials *credentials, const X509 *certificate) {
    return X509_cmp(SSL_CTX_get0_certificate(credentials->ssl), certificate) == 0;
}
