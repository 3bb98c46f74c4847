#include "common/net/tls_files.h"

#include "common/base/limits.h"

#include <errno.h>
#include <fcntl.h>
#include <openssl/pem.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

bool pem_files_refuse(const PemFiles *files, PemKind kind, const char *cause) {
    static const char *const names[] = {"CA certificate", "certificate", "key", "revocation list"};
    snprintf(files->problem, TLS_PROBLEM_BYTES, "cannot use the %s %s: %s", names[kind],
             files->paths[kind], cause);
    return false;
}

// Returns what is wrong, or NULL.
static const char *copy_content(int file, PemKind kind, BIO *content, EVP_MD_CTX *digest) {
    struct stat status;
    if (kind == PEM_KEY && fstat(file, &status) == 0 && (status.st_mode & S_IRWXO))
        return "every user can get at it (chmod o-rwx)";
    char piece[4 * KIB];
    ssize_t len;
    while ((len = read(file, piece, sizeof piece)) > 0 && BIO_pending(content) <= PEM_BYTES_MAX &&
           BIO_write(content, piece, (int)len) == len)
        EVP_DigestUpdate(digest, piece, (size_t)len);
    OPENSSL_cleanse(piece, sizeof piece);
    if (len < 0)
        return strerror(errno);
    if (len > 0 || BIO_pending(content) > PEM_BYTES_MAX)
        return "it is too large";
    return BIO_pending(content) == 0 ? "it is empty" : NULL;
}

static bool read_file(PemFiles *files, PemKind kind, EVP_MD_CTX *digest) {
    int file = open(files->paths[kind], O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (file < 0)
        return (kind == PEM_CRL && errno == ENOENT) ||
               pem_files_refuse(files, kind, strerror(errno));
    BIO *content = files->content[kind] = BIO_new(BIO_s_mem());
    const char *fault = content ? copy_content(file, kind, content, digest) : strerror(ENOMEM);
    close(file);
    return !fault || pem_files_refuse(files, kind, fault);
}

bool pem_files_read(PemFiles *files, char *const paths[PEM_KINDS],
                    char problem[TLS_PROBLEM_BYTES]) {
    *files = (PemFiles){.paths = paths};
    files->problem = problem;
    EVP_MD_CTX *digest = EVP_MD_CTX_new();
    bool is_read = (digest && EVP_DigestInit(digest, EVP_sha256())) ||
                   pem_files_refuse(files, PEM_CA, strerror(ENOMEM));
    for (PemKind kind = 0; is_read && kind < PEM_KINDS; kind++)
        is_read = read_file(files, kind, digest);
    if (is_read)
        EVP_DigestFinal(digest, files->digest, NULL);
    EVP_MD_CTX_free(digest);
    return is_read;
}

void pem_files_free(PemFiles *files) {
    for (PemKind kind = 0; kind < PEM_KINDS; kind++)
        BIO_free(files->content[kind]);
}

bool pem_files_parse(const PemFiles *files, PemKind kind, STACK_OF(X509) * certificates,
                     STACK_OF(X509_CRL) * lists) {
    STACK_OF(X509_INFO) *items = PEM_X509_INFO_read_bio(files->content[kind], NULL, NULL, "");
    if (!items)
        return pem_files_refuse(files, kind, "it is cut short or damaged");
    bool has_any = false, is_kept = true;
    for (int index = 0; index < sk_X509_INFO_num(items); index++) {
        X509_INFO *item = sk_X509_INFO_value(items, index);
        has_any |= kind == PEM_CRL ? item->crl != NULL : item->x509 != NULL;
        if (item->x509 && certificates && (is_kept &= sk_X509_push(certificates, item->x509) > 0))
            item->x509 = NULL;
        if (item->crl && lists && (is_kept &= sk_X509_CRL_push(lists, item->crl) > 0))
            item->crl = NULL;
    }
    sk_X509_INFO_pop_free(items, X509_INFO_free);
    if (!is_kept)
        return pem_files_refuse(files, kind, strerror(ENOMEM));
    return has_any || pem_files_refuse(files, kind, "it holds none in PEM format");
}
