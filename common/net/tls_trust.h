// Whom a program trusts: the authorities, less what their revocation lists name.
//
// OpenSSL's own check of the lists is not used. It refuses everyone once a list has expired, or if
// one authority has none, and costs a signature check for each connection.
#pragma once

#include "common/net/tls_files.h"

typedef struct {
    STACK_OF(X509) * authorities;
    STACK_OF(X509_CRL) * lists;
} Trust;

// Free it after a failure too. `own_chain` may hold intermediate authorities that sign lists.
// `before` is zeroed at first; files that would forget its revocations are refused.
bool trust_load(Trust *trust, const PemFiles *files, STACK_OF(X509) * own_chain,
                const Trust *before);
void trust_free(Trust *trust);

// For a chain whose signatures were verified, now or earlier: X509_V_OK, X509_V_ERR_CERT_REVOKED,
// or X509_V_ERR_CERT_UNTRUSTED if its authority is gone.
int trust_judge(const Trust *trust, STACK_OF(X509) * chain);
// Sets `trust_digest` and `revoked`, and moves `expiry` forward to that of a list.
void trust_summarize(const Trust *trust, TlsSummary *summary);
