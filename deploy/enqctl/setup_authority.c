#include "deploy/enqctl/setup_authority.h"

#include "common/base/memory.h"
#include "common/net/tls_certificate.h"
#include "deploy/enqctl/frame/output.h"
#include "deploy/enqctl/setup_files.h"
#include "deploy/enqctl/setup_pem.h"

#include <arpa/inet.h>
#include <openssl/rand.h>
#include <openssl/x509v3.h>

enum {
    AUTHORITY_DAYS = 30 * 365,
    CLOCK_SKEW_S = 24 * 3600,
};

static void add_name_field(Ctl *ctl, X509 *certificate, const char *field, const char *text) {
    check_openssl(ctl,
                  X509_NAME_add_entry_by_txt(X509_get_subject_name(certificate), field,
                                             MBSTRING_UTF8, (const unsigned char *)text,
                                             (int)MIN_OF(strlen(text), ub_common_name), -1, 0));
}

static void add_extension(Ctl *ctl, X509 *certificate, X509 *issuer, int kind, const char *value) {
    X509V3_CTX context;
    X509V3_set_ctx(&context, issuer, certificate, NULL, NULL, 0);
    X509_EXTENSION *extension = X509V3_EXT_conf_nid(NULL, &context, kind, value);
    check_openssl(ctl, extension && X509_add_ext(certificate, extension, -1));
    X509_EXTENSION_free(extension);
}

static uint64_t random_serial(Ctl *ctl) {
    uint64_t serial = 0;
    check_openssl(ctl, RAND_bytes((unsigned char *)&serial, sizeof serial) == 1);
    return serial | 1;
}

// Not yet signed, and with a new key. `issuer` is NULL for the authority's own.
static X509 *draft_certificate(Ctl *ctl, X509 *issuer, const char *unit, const char *name,
                               unsigned days, EVP_PKEY **key) {
    X509 *certificate = X509_new();
    *key = EVP_EC_gen("P-256");
    check_openssl(
        ctl, certificate && *key && X509_set_version(certificate, X509_VERSION_3) &&
                 X509_set_pubkey(certificate, *key) &&
                 ASN1_INTEGER_set_uint64(X509_get_serialNumber(certificate), random_serial(ctl)) &&
                 X509_time_adj_ex(X509_getm_notBefore(certificate), 0, -CLOCK_SKEW_S, NULL) &&
                 X509_time_adj_ex(X509_getm_notAfter(certificate), (int)days, 0, NULL));
    add_name_field(ctl, certificate, "OU", unit);
    add_name_field(ctl, certificate, "CN", name);
    issuer = issuer ? issuer : certificate;
    check_openssl(ctl, X509_set_issuer_name(certificate, X509_get_subject_name(issuer)));
    add_extension(ctl, certificate, issuer, NID_subject_key_identifier, "hash");
    add_extension(ctl, certificate, issuer, NID_authority_key_identifier, "keyid");
    return certificate;
}

// ---- The revocation list ----

// It is valid for as long as its authority, so nobody has to renew it.
static void save_list(Ctl *ctl, const Authority *authority) {
    X509_CRL *list = authority->list;
    ASN1_INTEGER *number = X509_CRL_get_ext_d2i(list, NID_crl_number, NULL, NULL);
    long next_number = number ? ASN1_INTEGER_get(number) + 1 : 1;
    number = number ? number : ASN1_INTEGER_new();
    ASN1_TIME *since = X509_time_adj_ex(NULL, 0, -CLOCK_SKEW_S, NULL);
    AUTHORITY_KEYID signer = {
        .keyid = (ASN1_OCTET_STRING *)X509_get0_subject_key_id(authority->certificate)};
    check_openssl(
        ctl, number && since && ASN1_INTEGER_set(number, next_number) &&
                 X509_CRL_set_version(list, X509_CRL_VERSION_2) &&
                 X509_CRL_set_issuer_name(list, X509_get_subject_name(authority->certificate)) &&
                 X509_CRL_set1_lastUpdate(list, since) &&
                 X509_CRL_set1_nextUpdate(list, X509_get0_notAfter(authority->certificate)) &&
                 X509_CRL_add1_ext_i2d(list, NID_crl_number, number, 0, X509V3_ADD_REPLACE) &&
                 X509_CRL_add1_ext_i2d(list, NID_authority_key_identifier, &signer, 0,
                                       X509V3_ADD_REPLACE) &&
                 X509_CRL_sort(list) && X509_CRL_sign(list, authority->key, EVP_sha256()) > 0);
    ASN1_INTEGER_free(number);
    ASN1_TIME_free(since);
    write_lists(ctl, authority->folder, &list, 1);
}

bool authority_revoke(Ctl *ctl, Authority *authority, X509 *certificate) {
    if (X509_check_issued(authority->certificate, certificate) != X509_V_OK ||
        X509_CRL_get0_by_cert(authority->list, NULL, certificate))
        return false;
    X509_REVOKED *entry = X509_REVOKED_new();
    ASN1_TIME *now = X509_time_adj_ex(NULL, 0, 0, NULL);
    check_openssl(ctl,
                  entry && now &&
                      X509_REVOKED_set_serialNumber(entry, X509_get_serialNumber(certificate)) &&
                      X509_REVOKED_set_revocationDate(entry, now) &&
                      X509_CRL_add0_revoked(authority->list, entry));
    ASN1_TIME_free(now);
    save_list(ctl, authority);
    return true;
}

// ---- The authority ----

// Signs and saves its certificate, with the right to sign lists and a first list.
static void establish(Ctl *ctl, Authority *authority) {
    X509 *own = authority->certificate;
    X509_EXTENSION_free(X509_delete_ext(own, X509_get_ext_by_NID(own, NID_key_usage, -1)));
    add_extension(ctl, own, own, NID_key_usage, "critical,keyCertSign,cRLSign");
    check_openssl(ctl, ASN1_INTEGER_set_uint64(X509_get_serialNumber(own), random_serial(ctl)) &&
                           X509_sign(own, authority->key, EVP_sha256()) > 0);
    authority->list = X509_CRL_new();
    check_openssl(ctl, authority->list != NULL);
    save_list(ctl, authority);
    write_certificates(ctl, authority->folder, TLS_CA_FILE, &own, 1);
}

static Authority create_authority(Ctl *ctl, const char *folder) {
    Authority authority = {.folder = folder};
    const char *name =
        ctl_format(ctl, "enq cluster %016llx", (unsigned long long)random_serial(ctl));
    X509 *own = draft_certificate(ctl, NULL, "authority", name, AUTHORITY_DAYS, &authority.key);
    add_extension(ctl, own, own, NID_basic_constraints, "critical,CA:TRUE,pathlen:0");
    authority.certificate = own;
    write_key(ctl, folder, authority.key);
    establish(ctl, &authority);
    return authority;
}

Authority authority_open(Ctl *ctl, const char *folder) {
    const char *certificate_path = ctl_format(ctl, "%s/" TLS_CA_FILE, folder);
    const char *key_path = ctl_format(ctl, "%s/" TLS_KEY_FILE, folder);
    const char *list_path = ctl_format(ctl, "%s/" TLS_CRL_FILE, folder);
    if (!setup_file_exists(certificate_path) && !setup_file_exists(key_path))
        return create_authority(ctl, folder);
    Authority authority = {folder, .certificate = read_certificate(ctl, certificate_path)};
    authority.key = read_key(ctl, key_path);
    if (!X509_check_private_key(authority.certificate, authority.key))
        ctl_fail_usage(ctl, "cannot use the authority of %s and %s: %s", certificate_path, key_path,
                       openssl_problem());
    // Version 0.1.0 made no list. Any other that is missing may have named somebody.
    if (X509_get_key_usage(authority.certificate) & KU_CRL_SIGN)
        authority.list = read_list(ctl, list_path);
    else
        establish(ctl, &authority);
    return authority;
}

void authority_close(Authority authority) {
    X509_free(authority.certificate);
    EVP_PKEY_free(authority.key);
    X509_CRL_free(authority.list);
}

static const char *alternative_names(Ctl *ctl, const Subject *subject) {
    const char *list = "";
    for (size_t index = 0; index < subject->host_count; index++) {
        const char *host = subject->hosts[index];
        bool is_address = strchr(host, ':') || inet_pton(AF_INET, host, &(struct in_addr){0}) == 1;
        list =
            ctl_format(ctl, "%s%s%s:%s", list, index ? "," : "", is_address ? "IP" : "DNS", host);
    }
    return list;
}

X509 *authority_issue(Ctl *ctl, Authority authority, const Subject *subject, EVP_PKEY **key) {
    X509 *issuer = authority.certificate;
    X509 *issued = draft_certificate(ctl, issuer, access_level_name(subject->access_level),
                                     subject->name, subject->days, key);
    add_extension(ctl, issued, issuer, NID_basic_constraints, "critical,CA:FALSE");
    add_extension(ctl, issued, issuer, NID_key_usage, "critical,digitalSignature");
    add_extension(ctl, issued, issuer, NID_ext_key_usage,
                  subject->access_level == ACCESS_PEER ? "serverAuth,clientAuth" : "clientAuth");
    if (subject->host_count > 0)
        add_extension(ctl, issued, issuer, NID_subject_alt_name, alternative_names(ctl, subject));
    check_openssl(ctl, X509_sign(issued, authority.key, EVP_sha256()) > 0);
    return issued;
}
