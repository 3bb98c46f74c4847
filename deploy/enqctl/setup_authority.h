// One certificate authority: its key, its certificate and its revocation list, in a folder. A
// failure ends the program.
#pragma once

#include "deploy/enqctl/frame/command.h"

#include <openssl/types.h>

typedef struct {
    const char *folder;
    X509 *certificate;
    EVP_PKEY *key;
    X509_CRL *list;
} Authority;

typedef struct {
    AccessLevel access_level;
    const char *name;
    const char *const *hosts; // The names and addresses under which a peer may be dialled.
    size_t host_count;
    unsigned days;
} Subject;

// Reads the one in `folder`, or creates it there.
Authority authority_open(Ctl *ctl, const char *folder);
void authority_close(Authority authority);
// The caller frees the certificate and its new key.
X509 *authority_issue(Ctl *ctl, Authority authority, const Subject *subject, EVP_PKEY **key);
// Adds it to the list, and saves that. False if it is on the list already, or another's.
bool authority_revoke(Ctl *ctl, Authority *authority, X509 *certificate);
