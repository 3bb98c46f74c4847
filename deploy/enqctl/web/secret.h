// The secret that the page asks for. A cluster with certificates shows its locks only to those who
// have one, and the page must not show them to every user of this host.
#pragma once

#include "deploy/enqctl/frame/command.h"

#include <openssl/sha.h>

// A zeroed Secret admits everyone.
typedef struct {
    bool is_required;
    unsigned char digest[SHA256_DIGEST_LENGTH];
    const char *to_print; // NULL if it is not to be printed.
    const char *path;     // Of the file that has it, or NULL.
    bool is_file_temporary;
} Secret;

// From --secret-file, or a new one if the cluster has certificates. A bad file ends the program.
Secret secret_choose(Ctl *ctl);
// Output that is not for a terminal may end up in a log, so a new secret then goes into a file.
void secret_hand_out(Ctl *ctl, Secret *secret);
// Removes that file.
void secret_withdraw(const Secret *secret);
// Takes the same time however much of `offered`, which may be NULL, is right.
bool secret_admits(const Secret *secret, const char *offered);
