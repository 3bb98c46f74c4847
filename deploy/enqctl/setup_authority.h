// A cluster's certificate authority. A failure ends the program.
#pragma once

#include "deploy/enqctl/frame/command.h"

#include <openssl/types.h>

typedef struct {
    X509 *certificate;
    EVP_PKEY *key;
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
// Writes the three files of a certificate directory, with a new key. The certificate comes last.
void authority_issue(Ctl *ctl, Authority authority, const Subject *subject, const char *folder);
