#include "deploy/enqctl/setup_authority.h"

#include "common/base/memory.h"
#include "common/net/tls_certificate.h"
#include "deploy/enqctl/frame/output.h"
#include "deploy/enqctl/setup_files.h"

#include <arpa/inet.h>
#include <openssl/pem.h>
#include <openssl/rand.h>
#include <openssl/x509v3.h>

enum {
    AUTHORITY_DAYS = 30 * 365,
    CLOCK_SKEW_S = 24 * 3600,
};

static void check(Ctl *ctl, bool succeeded) {
    if (!succeeded)
        ctl_fail_usage(ctl, "cannot make a certificate: %s", openssl_problem());
}

static void add_name_field(Ctl *ctl, X509 *certificate, const char *field, const char *text) {
    check(ctl, X509_NAME_add_entry_by_txt(X509_get_subject_name(certificate), field, MBSTRING_UTF8,
                                          (const unsigned char *)text,
                                          (int)MIN_OF(strlen(text), ub_common_name), -1, 0));
}

static void add_extension(Ctl *ctl, X509 *certificate, X509 *issuer, int kind, const char *value) {
    X509V3_CTX context;
    X509V3_set_ctx(&context, issuer, certificate, NULL, NULL, 0);
    X509_EXTENSION *extension = X509V3_EXT_conf_nid(NULL, &context, kind, value);
    check(ctl, extension && X509_add_ext(certificate, extension, -1));
    X509_EXTENSION_free(extension);
}

static uint64_t random_serial(Ctl *ctl) {
    uint64_t serial = 0;
    check(ctl, RAND_bytes((unsigned char *)&serial, sizeof serial) == 1);
    return serial | 1;
}

// Not yet signed, and with a new key. `issuer` is NULL for the authority's own.
static X509 *draft_certificate(Ctl *ctl, X509 *issuer, const char *unit, const char *name,
                               unsigned days, EVP_PKEY **key) {
    X509 *certificate = X509_new();
    *key = EVP_EC_gen("P-256");
    check(ctl,
          certificate && *key && X509_set_version(certificate, X509_VERSION_3) &&
              X509_set_pubkey(certificate, *key) &&
              ASN1_INTEGER_set_uint64(X509_get_serialNumber(certificate), random_serial(ctl)) &&
              X509_time_adj_ex(X509_getm_notBefore(certificate), 0, -CLOCK_SKEW_S, NULL) &&
              X509_time_adj_ex(X509_getm_notAfter(certificate), (int)days, 0, NULL));
    add_name_field(ctl, certificate, "OU", unit);
    add_name_field(ctl, certificate, "CN", name);
    issuer = issuer ? issuer : certificate;
    check(ctl, X509_set_issuer_name(certificate, X509_get_subject_name(issuer)));
    add_extension(ctl, certificate, issuer, NID_subject_key_identifier, "hash");
    add_extension(ctl, certificate, issuer, NID_authority_key_identifier, "keyid");
    return certificate;
}

// One of `certificate` and `key`.
static void write_pem(Ctl *ctl, const char *folder, const char *name, X509 *certificate,
                      EVP_PKEY *key) {
    BIO *pem = BIO_new(BIO_s_secmem());
    check(ctl, pem && (key ? PEM_write_bio_PrivateKey(pem, key, NULL, NULL, 0, NULL, NULL)
                           : PEM_write_bio_X509(pem, certificate)));
    char *text = NULL;
    long len = BIO_get_mem_data(pem, &text);
    setup_write_file(ctl, folder, name, bytes_of(text, (size_t)len));
    BIO_free(pem);
}

static Authority create_authority(Ctl *ctl, const char *folder) {
    Authority authority = {0};
    const char *name =
        ctl_format(ctl, "enq cluster %016llx", (unsigned long long)random_serial(ctl));
    X509 *own = draft_certificate(ctl, NULL, "authority", name, AUTHORITY_DAYS, &authority.key);
    add_extension(ctl, own, own, NID_basic_constraints, "critical,CA:TRUE,pathlen:0");
    add_extension(ctl, own, own, NID_key_usage, "critical,keyCertSign");
    check(ctl, X509_sign(own, authority.key, EVP_sha256()) > 0);
    write_pem(ctl, folder, TLS_KEY_FILE, NULL, authority.key);
    write_pem(ctl, folder, TLS_CA_FILE, own, NULL);
    authority.certificate = own;
    return authority;
}

Authority authority_open(Ctl *ctl, const char *folder) {
    const char *certificate_path = ctl_format(ctl, "%s/%s", folder, TLS_CA_FILE);
    const char *key_path = ctl_format(ctl, "%s/%s", folder, TLS_KEY_FILE);
    if (!setup_file_exists(certificate_path) && !setup_file_exists(key_path))
        return create_authority(ctl, folder);
    BIO *certificate = BIO_new_file(certificate_path, "r"), *key = BIO_new_file(key_path, "r");
    Authority authority = {certificate ? PEM_read_bio_X509(certificate, NULL, NULL, NULL) : NULL,
                           key ? PEM_read_bio_PrivateKey(key, NULL, NULL, NULL) : NULL};
    BIO_free(certificate);
    BIO_free(key);
    if (authority.certificate && authority.key &&
        X509_check_private_key(authority.certificate, authority.key))
        return authority;
    authority_close(authority);
    ctl_fail_usage(ctl, "cannot use the authority of %s and %s: %s", certificate_path, key_path,
                   openssl_problem());
}

void authority_close(Authority authority) {
    X509_free(authority.certificate);
    EVP_PKEY_free(authority.key);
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

void authority_issue(Ctl *ctl, Authority authority, const Subject *subject, const char *folder) {
    X509 *issuer = authority.certificate;
    EVP_PKEY *key = NULL;
    X509 *issued = draft_certificate(ctl, issuer, access_level_name(subject->access_level),
                                     subject->name, subject->days, &key);
    add_extension(ctl, issued, issuer, NID_basic_constraints, "critical,CA:FALSE");
    add_extension(ctl, issued, issuer, NID_key_usage, "critical,digitalSignature");
    add_extension(ctl, issued, issuer, NID_ext_key_usage,
                  subject->access_level == ACCESS_PEER ? "serverAuth,clientAuth" : "clientAuth");
    if (subject->host_count > 0)
        add_extension(ctl, issued, issuer, NID_subject_alt_name, alternative_names(ctl, subject));
    check(ctl, X509_sign(issued, authority.key, EVP_sha256()) > 0);
    write_pem(ctl, folder, TLS_CA_FILE, issuer, NULL);
    write_pem(ctl, folder, TLS_KEY_FILE, NULL, key);
    write_pem(ctl, folder, TLS_CERT_FILE, issued, NULL);
    X509_free(issued);
    EVP_PKEY_free(key);
}
