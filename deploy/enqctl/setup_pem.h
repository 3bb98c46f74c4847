// Keys, certificates and revocation lists in the files of enqctl setup. A failure ends the program.
#pragma once

#include "deploy/enqctl/frame/command.h"

#include <openssl/types.h>

// Unless an OpenSSL call `succeeded`, ends the program with its error.
void check_openssl(Ctl *ctl, bool succeeded);

void write_key(Ctl *ctl, const char *folder, EVP_PKEY *key);
void write_certificates(Ctl *ctl, const char *folder, const char *name, X509 *const *certificates,
                        size_t count);
void write_lists(Ctl *ctl, const char *folder, X509_CRL *const *lists, size_t count);

// The first in the file. The caller frees it.
EVP_PKEY *read_key(Ctl *ctl, const char *path);
X509 *read_certificate(Ctl *ctl, const char *path);
X509_CRL *read_list(Ctl *ctl, const char *path);
