// The authorities that a cluster trusts, and every certificate that they have issued. A failure
// ends the program.
//
// authority/ holds the one that signs. During a change, authority/next/ or authority/previous/
// holds a second one. authority/issued/ keeps the certificates, so that one can be revoked after it
// was renewed.
#pragma once

#include "deploy/enqctl/setup_authority.h"

typedef enum {
    CHANGE_NONE,
    CHANGE_ADD,    // A new authority is trusted.
    CHANGE_SWITCH, // It signs, and the old one is still trusted.
    CHANGE_DROP,   // The old one is gone.
} ChangeStep;

typedef struct {
    const char *folder;
    ChangeStep step;
    Authority all[2]; // The first signs.
    size_t count;
} Authorities;

// From --authority. Ends the program if that step is not due; changes no file.
ChangeStep authorities_step(Ctl *ctl, const char *folder);
Authorities authorities_open(Ctl *ctl, const char *folder, ChangeStep step);
// Once every folder is written.
void authorities_close(Ctl *ctl, Authorities *authorities);

// Writes a new key and certificate into `folder`.
void authorities_issue(Ctl *ctl, const Authorities *authorities, const Subject *subject,
                       const char *folder);
// Writes ca.pem and crl.pem into `folder`.
void authorities_publish(Ctl *ctl, const Authorities *authorities, const char *folder);
// Keeps a copy of the certificate in this file, and returns whose it is. The access level is
// ACCESS_NONE if no authority here has signed it.
TlsIdentity authorities_remember(Ctl *ctl, const Authorities *authorities, const char *path);
// The access levels, as bits, for which a certificate with this name was ever issued.
unsigned authorities_levels_of(Ctl *ctl, const Authorities *authorities, const char *name);
// Revokes every certificate of that identity. Returns how many were not revoked yet.
unsigned authorities_revoke(Ctl *ctl, Authorities *authorities, AccessLevel access_level,
                            const char *name);
