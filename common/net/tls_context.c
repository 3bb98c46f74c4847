#include "common/net/tls_context.h"

#include <errno.h>
#include <openssl/err.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>

// AES-128 is the fastest suite where the processor helps, and ChaCha20 where it does not.
#define CIPHER_SUITES "TLS_AES_128_GCM_SHA256:TLS_CHACHA20_POLY1305_SHA256:TLS_AES_256_GCM_SHA384"

const char *access_level_name(AccessLevel access_level) {
    return (const char *[]){"none", "client", "operator", "peer"}[access_level];
}

const char *openssl_problem(void) {
    unsigned long error = ERR_peek_error();
    ERR_clear_error();
    const char *reason =
        ERR_SYSTEM_ERROR(error) ? strerror(ERR_GET_REASON(error)) : ERR_reason_error_string(error);
    return reason ? reason : "TLS failed";
}

// False unless the subject has exactly one such field, so that no two readers can disagree.
static bool subject_field(const X509 *certificate, int field, char text[TLS_NAME_BYTES]) {
    const X509_NAME *subject = X509_get_subject_name(certificate);
    int index = X509_NAME_get_index_by_NID(subject, field, -1);
    text[0] = '\0';
    if (index < 0 || X509_NAME_get_index_by_NID(subject, field, index) >= 0)
        return false;
    unsigned char *utf8 = NULL;
    int len =
        ASN1_STRING_to_UTF8(&utf8, X509_NAME_ENTRY_get_data(X509_NAME_get_entry(subject, index)));
    bool is_whole = len >= 0 && snprintf(text, TLS_NAME_BYTES, "%.*s", len, utf8) == len;
    OPENSSL_free(utf8);
    return is_whole;
}

AccessLevel certificate_access(const X509 *certificate) {
    char unit[TLS_NAME_BYTES];
    if (subject_field(certificate, NID_organizationalUnitName, unit))
        for (AccessLevel access_level = ACCESS_CLIENT; access_level <= ACCESS_PEER; access_level++)
            if (strcmp(unit, access_level_name(access_level)) == 0)
                return access_level;
    return ACCESS_NONE;
}

static int64_t expiry_s(const X509 *certificate) {
    struct tm time = {0};
    return ASN1_TIME_to_tm(X509_get0_notAfter(certificate), &time) ? timegm(&time) : 0;
}

void certificate_identity(const X509 *certificate, TlsIdentity *identity) {
    *identity = (TlsIdentity){.expires_at_s = expiry_s(certificate)};
    subject_field(certificate, NID_commonName, identity->name);
    unsigned char digest[EVP_MAX_MD_SIZE];
    if (!X509_NAME_digest(X509_get_subject_name(certificate), EVP_sha256(), digest, NULL))
        return;
    for (size_t at = 0; at < sizeof identity->id; at++)
        identity->id = identity->id << 8 | digest[at];
    identity->id |= 1;
    identity->access_level = certificate_access(certificate);
}

// OpenSSL's own socket BIO uses write(), which raises SIGPIPE.
static int socket_write(BIO *bio, const char *data, int len) {
    ssize_t sent = send(*(int *)BIO_get_data(bio), data, (size_t)len, MSG_NOSIGNAL);
    BIO_clear_retry_flags(bio);
    if (sent < 0 && (errno == EAGAIN || errno == EINTR))
        BIO_set_retry_write(bio);
    return (int)sent;
}

static int socket_read(BIO *bio, char *data, int capacity) {
    ssize_t received = recv(*(int *)BIO_get_data(bio), data, (size_t)capacity, 0);
    BIO_clear_retry_flags(bio);
    if (received < 0 && (errno == EAGAIN || errno == EINTR))
        BIO_set_retry_read(bio);
    if (received == 0)
        errno = 0;
    return (int)received;
}

static long socket_control(BIO *bio, int command, long number, void *pointer) {
    (void)bio;
    (void)number;
    (void)pointer;
    return command == BIO_CTRL_FLUSH;
}

static bool configure(TlsContext *context) {
    SSL_CTX *ssl = context->ssl = SSL_CTX_new(TLS_method());
    BIO_METHOD *method = context->socket_method = BIO_meth_new(BIO_TYPE_SOURCE_SINK, "enq socket");
    if (!ssl || !method)
        return false;
    BIO_meth_set_write(method, socket_write);
    BIO_meth_set_read(method, socket_read);
    BIO_meth_set_ctrl(method, socket_control);

    // No resumption: every connection shows its certificate.
    SSL_CTX_set_session_cache_mode(ssl, SSL_SESS_CACHE_OFF);
    SSL_CTX_set_num_tickets(ssl, 0);
    SSL_CTX_set_read_ahead(ssl, 1);
    SSL_CTX_set_mode(ssl, SSL_MODE_ENABLE_PARTIAL_WRITE | SSL_MODE_ACCEPT_MOVING_WRITE_BUFFER |
                              SSL_MODE_RELEASE_BUFFERS | SSL_MODE_NO_AUTO_CHAIN);
    // A key with a passphrase fails instead of prompting.
    SSL_CTX_set_default_passwd_cb_userdata(ssl, "");
    return SSL_CTX_set_min_proto_version(ssl, TLS1_3_VERSION) &&
           SSL_CTX_set_ciphersuites(ssl, CIPHER_SUITES);
}

static bool refuse(char problem[TLS_PROBLEM_BYTES], const char *what, const char *file,
                   const char *cause) {
    snprintf(problem, TLS_PROBLEM_BYTES, "cannot use the %s %s: %s", what, file, cause);
    return false;
}

static bool load_files(SSL_CTX *ssl, const TlsFiles *files, char problem[TLS_PROBLEM_BYTES]) {
    if (!SSL_CTX_load_verify_file(ssl, files->ca))
        return refuse(problem, "CA certificate", files->ca, openssl_problem());
    if (!SSL_CTX_use_certificate_chain_file(ssl, files->cert))
        return refuse(problem, "certificate", files->cert, openssl_problem());
    struct stat key;
    if (stat(files->key, &key) == 0 && (key.st_mode & S_IRWXO))
        return refuse(problem, "key", files->key, "every user can get at it (chmod o-rwx)");
    if (!SSL_CTX_use_PrivateKey_file(ssl, files->key, SSL_FILETYPE_PEM) ||
        !SSL_CTX_check_private_key(ssl))
        return refuse(problem, "key", files->key, openssl_problem());
    return true;
}

// Checks it as the other end will, so that a mistake shows here and with its cause.
static bool check_own_certificate(TlsContext *context, const char *file,
                                  char problem[TLS_PROBLEM_BYTES]) {
    X509 *certificate = SSL_CTX_get0_certificate(context->ssl);
    certificate_identity(certificate, &context->identity);
    if (context->identity.access_level == ACCESS_NONE)
        return refuse(problem, "certificate", file, "its OU is not client, operator or peer");

    STACK_OF(X509) *intermediates = NULL;
    SSL_CTX_get0_chain_certs(context->ssl, &intermediates);
    X509_STORE_CTX *check = X509_STORE_CTX_new();
    if (!check)
        return refuse(problem, "certificate", file, openssl_problem());
    bool is_valid = X509_STORE_CTX_init(check, SSL_CTX_get_cert_store(context->ssl), certificate,
                                        intermediates) &&
                    X509_verify_cert(check) == 1;
    if (!is_valid)
        refuse(problem, "certificate", file,
               X509_verify_cert_error_string(X509_STORE_CTX_get_error(check)));
    STACK_OF(X509) *chain = X509_STORE_CTX_get0_chain(check);
    for (int index = 0; is_valid && index < sk_X509_num(chain); index++)
        if (expiry_s(sk_X509_value(chain, index)) < context->identity.expires_at_s)
            context->identity.expires_at_s = expiry_s(sk_X509_value(chain, index));
    X509_STORE_CTX_free(check);
    return is_valid;
}

TlsContext *tls_context_new(const TlsFiles *files, char problem[TLS_PROBLEM_BYTES]) {
    ERR_clear_error();
    TlsContext *context = calloc(1, sizeof *context);
    if (!context || !configure(context))
        snprintf(problem, TLS_PROBLEM_BYTES, "cannot set TLS up: %s", openssl_problem());
    else if (load_files(context->ssl, files, problem) &&
             check_own_certificate(context, files->cert, problem))
        return context;
    tls_context_free(context);
    return NULL;
}

void tls_context_free(TlsContext *context) {
    if (!context)
        return;
    SSL_CTX_free(context->ssl);
    BIO_meth_free(context->socket_method);
    free(context);
}

const TlsIdentity *tls_context_identity(const TlsContext *context) {
    return &context->identity;
}
