#include "deploy/enqctl/setup_trust.h"

#include "common/net/tls_certificate.h"
#include "deploy/enqctl/frame/output.h"
#include "deploy/enqctl/setup_files.h"
#include "deploy/enqctl/setup_pem.h"

#include <errno.h>
#include <openssl/x509v3.h>
#include <unistd.h>

#define NEXT "next"
#define PREVIOUS "previous"
#define ISSUED "issued"

// ---- A change of authority ----

static const char *within(Ctl *ctl, const char *folder, const char *name) {
    return ctl_format(ctl, "%s/%s", folder, name);
}

static bool has_authority(Ctl *ctl, const char *folder, const char *name) {
    return setup_file_exists(within(ctl, within(ctl, folder, name), TLS_CA_FILE));
}

ChangeStep authorities_step(Ctl *ctl, const char *folder) {
    static const char *const words[] = {"", "add", "switch", "drop"};
    bool has_next = has_authority(ctl, folder, NEXT);
    bool has_previous = has_authority(ctl, folder, PREVIOUS);
    ChangeStep due = has_next ? CHANGE_SWITCH : has_previous ? CHANGE_DROP : CHANGE_ADD;
    const char *word = option_text(ctl, "--authority", NULL);
    if (word && strcmp(word, words[due]) != 0)
        ctl_fail_usage(ctl,
                       "--authority: the steps are add, switch and drop, and %s is due, not %s",
                       words[due], word);
    if (!word && has_next && has_previous)
        ctl_fail_usage(ctl, "`--authority switch` was cut short: run it again");
    return word ? due : CHANGE_NONE;
}

// The certificate is written last and deleted first, so that it stands for a whole authority.
static void copy_authority(Ctl *ctl, const char *from, const char *to) {
    Authority authority = authority_open(ctl, from);
    setup_make_folder(ctl, to);
    write_key(ctl, to, authority.key);
    write_lists(ctl, to, &authority.list, 1);
    write_certificates(ctl, to, TLS_CA_FILE, &authority.certificate, 1);
    authority_close(authority);
}

static void delete_authority(Ctl *ctl, const char *folder) {
    for (const char *const *name = (const char *[]){TLS_CA_FILE, TLS_KEY_FILE, TLS_CRL_FILE, NULL};
         *name; name++)
        if (unlink(within(ctl, folder, *name)) != 0 && errno != ENOENT)
            ctl_fail_usage(ctl, "cannot delete %s/%s: %s", folder, *name, strerror(errno));
    rmdir(folder);
}

Authorities authorities_open(Ctl *ctl, const char *folder, ChangeStep step) {
    const char *next = within(ctl, folder, NEXT), *previous = within(ctl, folder, PREVIOUS);
    if (step == CHANGE_ADD) {
        delete_authority(ctl, next);
        setup_make_folder(ctl, next);
    }
    if (step == CHANGE_SWITCH && !has_authority(ctl, folder, PREVIOUS))
        copy_authority(ctl, folder, previous);
    if (step == CHANGE_SWITCH)
        copy_authority(ctl, next, folder);
    if (step == CHANGE_DROP)
        delete_authority(ctl, previous);

    Authorities authorities = {folder, step, {authority_open(ctl, folder)}, 1};
    if (has_authority(ctl, folder, PREVIOUS))
        authorities.all[authorities.count++] = authority_open(ctl, previous);
    else if (step == CHANGE_ADD || has_authority(ctl, folder, NEXT))
        authorities.all[authorities.count++] = authority_open(ctl, next);
    setup_make_folder(ctl, within(ctl, folder, ISSUED));
    return authorities;
}

void authorities_close(Ctl *ctl, Authorities *authorities) {
    if (authorities->step == CHANGE_SWITCH)
        delete_authority(ctl, within(ctl, authorities->folder, NEXT));
    for (size_t index = 0; index < authorities->count; index++)
        authority_close(authorities->all[index]);
}

void authorities_publish(Ctl *ctl, const Authorities *authorities, const char *folder) {
    const Authority *all = authorities->all;
    write_certificates(ctl, folder, TLS_CA_FILE, (X509 *[]){all[0].certificate, all[1].certificate},
                       authorities->count);
    write_lists(ctl, folder, (X509_CRL *[]){all[0].list, all[1].list}, authorities->count);
}

// ---- What they have issued ----

static void keep_copy(Ctl *ctl, const Authorities *authorities, X509 *certificate) {
    unsigned char digest[EVP_MAX_MD_SIZE];
    check_openssl(ctl, X509_digest(certificate, EVP_sha256(), digest, NULL));
    const char *issued = within(ctl, authorities->folder, ISSUED);
    const char *name = ctl_format(ctl, "%016llx.pem", (unsigned long long)digest_number(digest));
    if (!setup_file_exists(within(ctl, issued, name)))
        write_certificates(ctl, issued, name, &certificate, 1);
}

void authorities_issue(Ctl *ctl, const Authorities *authorities, const Subject *subject,
                       const char *folder) {
    EVP_PKEY *key = NULL;
    X509 *certificate = authority_issue(ctl, authorities->all[0], subject, &key);
    keep_copy(ctl, authorities, certificate);
    write_key(ctl, folder, key);
    write_certificates(ctl, folder, TLS_CERT_FILE, &certificate, 1);
    X509_free(certificate);
    EVP_PKEY_free(key);
}

TlsIdentity authorities_remember(Ctl *ctl, const Authorities *authorities, const char *path) {
    X509 *certificate = read_certificate(ctl, path);
    TlsIdentity identity = {0};
    for (size_t index = 0; index < authorities->count; index++) {
        if (X509_check_issued(authorities->all[index].certificate, certificate) != X509_V_OK)
            continue;
        certificate_identity(certificate, &identity);
        keep_copy(ctl, authorities, certificate);
    }
    X509_free(certificate);
    return identity;
}

// The caller frees them. A long host name is cut short in its certificate.
static STACK_OF(X509) * issued_to(Ctl *ctl, const Authorities *authorities, const char *name) {
    STACK_OF(X509) *found = sk_X509_new_null();
    const char *issued = within(ctl, authorities->folder, ISSUED);
    for (const char **file = setup_list_folder(ctl, issued); *file; file++) {
        if (!setup_is_pem(*file))
            continue;
        X509 *certificate = read_certificate(ctl, within(ctl, issued, *file));
        TlsIdentity identity;
        certificate_identity(certificate, &identity);
        if (strncmp(identity.name, name, ub_common_name) == 0)
            check_openssl(ctl, sk_X509_push(found, certificate) > 0);
        else
            X509_free(certificate);
    }
    return found;
}

unsigned authorities_levels_of(Ctl *ctl, const Authorities *authorities, const char *name) {
    STACK_OF(X509) *found = issued_to(ctl, authorities, name);
    unsigned levels = 0;
    for (int index = 0; index < sk_X509_num(found); index++)
        levels |= 1U << certificate_access(sk_X509_value(found, index));
    sk_X509_pop_free(found, X509_free);
    return levels;
}

unsigned authorities_revoke(Ctl *ctl, Authorities *authorities, AccessLevel access_level,
                            const char *name) {
    STACK_OF(X509) *found = issued_to(ctl, authorities, name);
    unsigned count = 0;
    for (int index = 0; index < sk_X509_num(found); index++) {
        X509 *certificate = sk_X509_value(found, index);
        for (size_t signer = 0; signer < authorities->count; signer++)
            count += certificate_access(certificate) == access_level &&
                     authority_revoke(ctl, &authorities->all[signer], certificate);
    }
    sk_X509_pop_free(found, X509_free);
    return count;
}
