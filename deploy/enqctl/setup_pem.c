#include "deploy/enqctl/setup_pem.h"

#include "common/net/tls_certificate.h"
#include "deploy/enqctl/frame/output.h"
#include "deploy/enqctl/setup_files.h"

#include <openssl/pem.h>

void check_openssl(Ctl *ctl, bool succeeded) {
    if (!succeeded)
        ctl_fail_usage(ctl, "cannot make a certificate: %s", openssl_problem());
}

static BIO *begin_file(Ctl *ctl) {
    BIO *pem = BIO_new(BIO_s_secmem());
    check_openssl(ctl, pem != NULL);
    return pem;
}

static void end_file(Ctl *ctl, BIO *pem, const char *folder, const char *name) {
    char *text = NULL;
    long len = BIO_get_mem_data(pem, &text);
    setup_write_file(ctl, folder, name, bytes_of(text, (size_t)len));
    BIO_free(pem);
}

void write_key(Ctl *ctl, const char *folder, EVP_PKEY *key) {
    BIO *pem = begin_file(ctl);
    check_openssl(ctl, PEM_write_bio_PrivateKey(pem, key, NULL, NULL, 0, NULL, NULL));
    end_file(ctl, pem, folder, TLS_KEY_FILE);
}

void write_certificates(Ctl *ctl, const char *folder, const char *name, X509 *const *certificates,
                        size_t count) {
    BIO *pem = begin_file(ctl);
    for (size_t index = 0; index < count; index++)
        check_openssl(ctl, PEM_write_bio_X509(pem, certificates[index]));
    end_file(ctl, pem, folder, name);
}

void write_lists(Ctl *ctl, const char *folder, X509_CRL *const *lists, size_t count) {
    BIO *pem = begin_file(ctl);
    for (size_t index = 0; index < count; index++)
        check_openssl(ctl, PEM_write_bio_X509_CRL(pem, lists[index]));
    end_file(ctl, pem, folder, TLS_CRL_FILE);
}

static void *end_reading(Ctl *ctl, const char *path, BIO *file, void *read) {
    BIO_free(file);
    if (!read)
        ctl_fail_usage(ctl, "cannot use %s: %s", path, openssl_problem());
    return read;
}

EVP_PKEY *read_key(Ctl *ctl, const char *path) {
    BIO *file = BIO_new_file(path, "r");
    return end_reading(ctl, path, file,
                       file ? PEM_read_bio_PrivateKey(file, NULL, NULL, NULL) : NULL);
}

X509 *read_certificate(Ctl *ctl, const char *path) {
    BIO *file = BIO_new_file(path, "r");
    return end_reading(ctl, path, file, file ? PEM_read_bio_X509(file, NULL, NULL, NULL) : NULL);
}

X509_CRL *read_list(Ctl *ctl, const char *path) {
    BIO *file = BIO_new_file(path, "r");
    return end_reading(ctl, path, file,
                       file ? PEM_read_bio_X509_CRL(file, NULL, NULL, NULL) : NULL);
}
