// What enq reads in a certificate.
#pragma once

#include "common/net/tls.h"

#include <openssl/x509.h>

AccessLevel certificate_access(const X509 *certificate);
void certificate_identity(const X509 *certificate, TlsIdentity *identity);
X509 *first_to_expire(STACK_OF(X509) * chain);

// 0 for NULL.
int64_t unix_time_s(const ASN1_TIME *time);
// Its first eight bytes.
uint64_t digest_number(const unsigned char *digest);
// The oldest error in OpenSSL's queue, which is the cause of the others. Empties the queue.
const char *openssl_problem(void);
