// One reading of a program's PEM files. All that follows works on these bytes, so a file that
// changes meanwhile is seen as changed the next time.
#pragma once

#include "common/net/tls.h"

#include <openssl/sha.h>
#include <openssl/x509.h>

typedef enum {
    PEM_CA,
    PEM_CERT,
    PEM_KEY,
    PEM_CRL,
    PEM_KINDS,
} PemKind;

typedef struct {
    char *const *paths;
    char *problem;           // Of TLS_PROBLEM_BYTES: why a call returned false.
    BIO *content[PEM_KINDS]; // NULL for PEM_CRL if there is no such file.
    unsigned char digest[SHA256_DIGEST_LENGTH];
} PemFiles;

// Free them after a failure too.
bool pem_files_read(PemFiles *files, char *const paths[PEM_KINDS], char problem[TLS_PROBLEM_BYTES]);
void pem_files_free(PemFiles *files);

// Adds a file's certificates and revocation lists to those stacks that are not NULL.
bool pem_files_parse(const PemFiles *files, PemKind kind, STACK_OF(X509) * certificates,
                     STACK_OF(X509_CRL) * lists);
// Sets the problem, and returns false.
bool pem_files_refuse(const PemFiles *files, PemKind kind, const char *cause);
