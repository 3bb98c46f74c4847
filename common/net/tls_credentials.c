#include "common/net/tls_credentials.h"

#include <stdio.h>

// AES-128 is the fastest suite where the processor helps, and ChaCha20 where it does not.
#define CIPHER_SUITES "TLS_AES_128_GCM_SHA256:TLS_CHACHA20_POLY1305_SHA256:TLS_AES_256_GCM_SHA384"

// gRPC's libraries insist on this answer. The protocol itself is told by its first bytes.
static int agree_on_http2(SSL *ssl, const unsigned char **chosen, unsigned char *chosen_len,
                          const unsigned char *offered, unsigned offered_len, void *context) {
    (void)ssl, (void)context;
    static const unsigned char known[] = {2, 'h', '2'};
    int outcome = SSL_select_next_proto((unsigned char **)chosen, chosen_len, known, sizeof known,
                                        offered, offered_len);
    return outcome == OPENSSL_NPN_NEGOTIATED ? SSL_TLSEXT_ERR_OK : SSL_TLSEXT_ERR_NOACK;
}

static bool configure(SSL_CTX *ssl) {
    SSL_CTX_set_alpn_select_cb(ssl, agree_on_http2, NULL);
    // No resumption: every connection shows its certificate.
    SSL_CTX_set_session_cache_mode(ssl, SSL_SESS_CACHE_OFF);
    SSL_CTX_set_num_tickets(ssl, 0);
    SSL_CTX_set_read_ahead(ssl, 1);
    SSL_CTX_set_mode(ssl, SSL_MODE_ENABLE_PARTIAL_WRITE | SSL_MODE_ACCEPT_MOVING_WRITE_BUFFER |
                              SSL_MODE_RELEASE_BUFFERS | SSL_MODE_NO_AUTO_CHAIN);
    return SSL_CTX_set_min_proto_version(ssl, TLS1_3_VERSION) &&
           SSL_CTX_set_ciphersuites(ssl, CIPHER_SUITES);
}

static bool use_authorities(SSL_CTX *ssl, const Trust *trust, const PemFiles *files) {
    for (int index = 0; index < sk_X509_num(trust->authorities); index++)
        if (!X509_STORE_add_cert(SSL_CTX_get_cert_store(ssl),
                                 sk_X509_value(trust->authorities, index)))
            return pem_files_refuse(files, PEM_CA, openssl_problem());
    return true;
}

static bool use_chain(SSL_CTX *ssl, STACK_OF(X509) * chain, const PemFiles *files) {
    bool is_used = SSL_CTX_use_certificate(ssl, sk_X509_value(chain, 0));
    for (int index = 1; is_used && index < sk_X509_num(chain); index++)
        is_used = SSL_CTX_add1_chain_cert(ssl, sk_X509_value(chain, index));
    return is_used || pem_files_refuse(files, PEM_CERT, openssl_problem());
}

static bool use_key(SSL_CTX *ssl, const PemFiles *files) {
    // With the empty passphrase, a key that has one fails instead of prompting.
    EVP_PKEY *key = PEM_read_bio_PrivateKey(files->content[PEM_KEY], NULL, NULL, "");
    if (!key)
        return pem_files_refuse(files, PEM_KEY, "it is cut short, not PEM, or has a passphrase");
    bool fits = X509_check_private_key(SSL_CTX_get0_certificate(ssl), key);
    bool is_used = fits && SSL_CTX_use_PrivateKey(ssl, key);
    EVP_PKEY_free(key);
    return is_used ||
           pem_files_refuse(files, PEM_KEY,
                            fits ? openssl_problem() : "mismatch: it is not the certificate's key");
}

static bool check_access(TlsCredentials *credentials, AccessLevel least, const PemFiles *files) {
    TlsIdentity *identity = &credentials->summary.identity;
    certificate_identity(SSL_CTX_get0_certificate(credentials->ssl), identity);
    if (identity->access_level == ACCESS_NONE)
        return pem_files_refuse(files, PEM_CERT, "its OU is not client, operator or peer");
    char cause[TLS_NAME_BYTES];
    snprintf(cause, sizeof cause, "it has the access level %s, and this program needs %s",
             access_level_name(identity->access_level), access_level_name(least));
    return identity->access_level >= least || pem_files_refuse(files, PEM_CERT, cause);
}

// Checks it as the other end will, so that a mistake shows here and with its cause.
static bool check_chain(TlsCredentials *credentials, STACK_OF(X509) * own, const PemFiles *files) {
    X509 *certificate = sk_X509_value(own, 0);
    X509_STORE_CTX *check = X509_STORE_CTX_new();
    int verdict = X509_V_ERR_OUT_OF_MEM;
    if (check &&
        X509_STORE_CTX_init(check, SSL_CTX_get_cert_store(credentials->ssl), certificate, own))
        verdict = X509_verify_cert(check) == 1
                      ? trust_judge(&credentials->trust, X509_STORE_CTX_get0_chain(check))
                      : X509_STORE_CTX_get_error(check);
    if (verdict == X509_V_OK) {
        X509 *first = first_to_expire(X509_STORE_CTX_get0_chain(check));
        Expiry *expiry = &credentials->summary.expiry;
        expiry->at_s = unix_time_s(X509_get0_notAfter(first));
        snprintf(expiry->whose, sizeof expiry->whose, "the %s of %s",
                 first == certificate ? "certificate" : "authority",
                 credentials->summary.identity.name);
        trust_summarize(&credentials->trust, &credentials->summary);
    }
    X509_STORE_CTX_free(check);
    return verdict == X509_V_OK ||
           pem_files_refuse(files, PEM_CERT, X509_verify_cert_error_string(verdict));
}

bool credentials_load(TlsCredentials *credentials, const PemFiles *files, AccessLevel least,
                      const TlsCredentials *before) {
    SSL_CTX *ssl = credentials->ssl = SSL_CTX_new(TLS_method());
    STACK_OF(X509) *own = sk_X509_new_null();
    bool is_set_up = ssl && own && configure(ssl);
    if (!is_set_up)
        snprintf(files->problem, TLS_PROBLEM_BYTES, "cannot set TLS up: %s", openssl_problem());
    bool is_loaded = is_set_up && pem_files_parse(files, PEM_CERT, own, NULL) &&
                     trust_load(&credentials->trust, files, own, &before->trust) &&
                     use_authorities(ssl, &credentials->trust, files) &&
                     use_chain(ssl, own, files) && use_key(ssl, files) &&
                     check_access(credentials, least, files) &&
                     check_chain(credentials, own, files);
    sk_X509_pop_free(own, X509_free);
    return is_loaded;
}

void credentials_free(TlsCredentials *credentials) {
    SSL_CTX_free(credentials->ssl);
    trust_free(&credentials->trust);
}
