#include "common/net/tls_context.h"

#include <errno.h>
#include <openssl/err.h>
#include <openssl/x509v3.h>
#include <string.h>

struct TlsStream {
    TlsContext *context;
    SSL *ssl;
    uint64_t generation; // Of the context, when this was last reviewed.
    int64_t peer_expiry_s;
    int socket;
    AccessLevel least;
    const char *problem;
    bool refused;
    bool starved; // What OpenSSL has buffered is less than a record.
    int fault;    // The errno that ended the stream, or 0.
};

static int verify_access(int is_valid, X509_STORE_CTX *check) {
    if (!is_valid || X509_STORE_CTX_get_error_depth(check) > 0)
        return is_valid;
    const SSL *ssl = X509_STORE_CTX_get_ex_data(check, SSL_get_ex_data_X509_STORE_CTX_idx());
    TlsStream *stream = SSL_get_app_data(ssl);
    STACK_OF(X509) *chain = X509_STORE_CTX_get0_chain(check);
    stream->peer_expiry_s = unix_time_s(X509_get0_notAfter(first_to_expire(chain)));
    int verdict = certificate_access(X509_STORE_CTX_get_current_cert(check)) >= stream->least
                      ? context_judge(stream->context, chain)
                      : X509_V_ERR_CERT_REJECTED;
    X509_STORE_CTX_set_error(check, verdict);
    return verdict == X509_V_OK;
}

static TlsStream *stream_new(TlsContext *context, int socket, AccessLevel least, bool dials) {
    TlsStream *stream = calloc(1, sizeof *stream);
    uint64_t generation = 0;
    SSL *ssl = context_begin(context, dials, &generation);
    BIO *bio = BIO_new(context->socket_method);
    if (!stream || !ssl || !bio || !SSL_set_app_data(ssl, stream)) {
        free(stream);
        SSL_free(ssl);
        BIO_free(bio);
        return NULL;
    }
    *stream = (TlsStream){
        context, ssl, generation, .socket = socket, .least = least, .problem = "no failure"};
    BIO_set_data(bio, &stream->socket);
    BIO_set_init(bio, 1);
    SSL_set_bio(ssl, bio, bio);
    SSL_set_verify(ssl, SSL_VERIFY_PEER | SSL_VERIFY_FAIL_IF_NO_PEER_CERT, verify_access);
    return stream;
}

TlsStream *tls_stream_dial(TlsContext *context, int socket, const char *host) {
    TlsStream *stream = stream_new(context, socket, ACCESS_PEER, true);
    if (!stream)
        return NULL;
    SSL_set_connect_state(stream->ssl);
    SSL_set_hostflags(stream->ssl,
                      X509_CHECK_FLAG_NEVER_CHECK_SUBJECT | X509_CHECK_FLAG_NO_PARTIAL_WILDCARDS);
    if (*host && SSL_set1_host(stream->ssl, host)) // It takes an IP address too.
        return stream;
    tls_stream_free(stream);
    return NULL;
}

TlsStream *tls_stream_accept(TlsContext *context, int socket, AccessLevel least) {
    TlsStream *stream = stream_new(context, socket, least, false);
    if (stream)
        SSL_set_accept_state(stream->ssl);
    return stream;
}

void tls_stream_free(TlsStream *stream) {
    if (stream)
        SSL_free(stream->ssl);
    free(stream);
}

static const char *explain_verdict(const TlsStream *stream, long verdict) {
    switch (verdict) {
    case X509_V_ERR_CERT_REJECTED:
        return stream->least == ACCESS_PEER ? "its certificate lacks the access level peer"
                                            : "its certificate has no access level";
    case X509_V_ERR_HOSTNAME_MISMATCH:
    case X509_V_ERR_IP_ADDRESS_MISMATCH:
        return "its certificate does not name the host that was dialled";
    case X509_V_ERR_CERT_REVOKED:
        return "its certificate is revoked";
    case X509_V_ERR_CERT_UNTRUSTED:
        return "the authority of its certificate is no longer trusted";
    default:
        return X509_verify_cert_error_string(verdict);
    }
}

static void explain_tls_failure(TlsStream *stream) {
    long verdict = SSL_get_verify_result(stream->ssl);
    int reason = ERR_GET_REASON(ERR_peek_error());
    bool was_alerted = reason > SSL_AD_REASON_OFFSET && reason != SSL_R_TLSV1_ALERT_INTERNAL_ERROR;
    stream->problem = openssl_problem();
    bool may_do_better = was_alerted && !SSL_is_server(stream->ssl) &&
                         context_try_another(stream->context, stream->ssl);
    stream->refused = verdict != X509_V_OK || (was_alerted && !may_do_better);
    if (verdict != X509_V_OK)
        stream->problem = explain_verdict(stream, verdict);
    else if (reason == SSL_R_SSLV3_ALERT_CERTIFICATE_REVOKED)
        stream->problem = "it says that our certificate is revoked";
    else if (reason == SSL_R_WRONG_VERSION_NUMBER)
        stream->problem = "it does not speak TLS";
}

// Turns a failed call into the errno for it. ESHUTDOWN stands for the end of input.
static int note_failure(TlsStream *stream, int result) {
    int system_error = errno;
    switch (SSL_get_error(stream->ssl, result)) {
    case SSL_ERROR_WANT_READ:
    case SSL_ERROR_WANT_WRITE:
        return EAGAIN;
    case SSL_ERROR_SSL:
        explain_tls_failure(stream);
        return stream->fault = EPROTO;
    case SSL_ERROR_SYSCALL:
        if (system_error) {
            stream->problem = strerror(system_error);
            return stream->fault = system_error;
        }
        break;
    default:
        break;
    }
    // Frames carry their length, so an unannounced end cannot pass for a whole message.
    stream->problem = "it closed the connection";
    return stream->fault = ESHUTDOWN;
}

// SSL_get_error needs an empty queue. Looking is far cheaper than clearing.
static void clear_errors(void) {
    if (ERR_peek_error())
        ERR_clear_error();
}

TlsProgress tls_handshake(TlsStream *stream) {
    clear_errors();
    int result = SSL_do_handshake(stream->ssl);
    if (result == 1)
        return TLS_DONE;
    if (note_failure(stream, result) != EAGAIN)
        return TLS_FAILED;
    return SSL_want_write(stream->ssl) ? TLS_WANTS_WRITE : TLS_WANTS_READ;
}

bool tls_has_begun(const TlsStream *stream) {
    return !SSL_in_before(stream->ssl);
}

void tls_peer_identity(const TlsStream *stream, TlsIdentity *identity) {
    certificate_identity(SSL_get0_peer_certificate(stream->ssl), identity);
}

int64_t tls_peer_expiry_s(const TlsStream *stream) {
    return stream->peer_expiry_s;
}

TlsStanding tls_review(TlsStream *stream) {
    uint64_t generation = stream->context->generation;
    if (generation == stream->generation)
        return TLS_STANDS;
    stream->generation = generation;
    int verdict = context_judge(stream->context, SSL_get0_verified_chain(stream->ssl));
    if (verdict == X509_V_OK)
        return context_has_replaced(stream->context, stream->ssl) ? TLS_RENEWED : TLS_STANDS;
    stream->problem = explain_verdict(stream, verdict);
    stream->refused = true;
    return TLS_DISTRUSTED;
}

ssize_t tls_read(TlsStream *stream, void *data, size_t capacity) {
    size_t total = 0;
    clear_errors();
    stream->starved = false;
    while (!stream->fault && total < capacity) {
        size_t len = 0;
        int result = SSL_read_ex(stream->ssl, (char *)data + total, capacity - total, &len);
        total += len;
        if (result != 1)
            stream->starved = note_failure(stream, result) == EAGAIN;
        if (result != 1 || !SSL_has_pending(stream->ssl))
            break;
    }
    if (total > 0 || stream->fault == ESHUTDOWN)
        return (ssize_t)total;
    errno = stream->fault ? stream->fault : EAGAIN;
    return -1;
}

ssize_t tls_write(TlsStream *stream, const void *data, size_t len) {
    size_t total = 0;
    int error = stream->fault;
    clear_errors();
    while (!error && total < len) {
        size_t written = 0;
        int result = SSL_write_ex(stream->ssl, (const char *)data + total, len - total, &written);
        total += written;
        if (result != 1)
            error = note_failure(stream, result);
    }
    if (total > 0 || !error)
        return (ssize_t)total;
    errno = error == ESHUTDOWN ? EPIPE : error;
    return -1;
}

bool tls_has_pending(const TlsStream *stream) {
    return stream->fault || (!stream->starved && SSL_has_pending(stream->ssl));
}

const char *tls_problem(const TlsStream *stream) {
    return stream->problem;
}

bool tls_was_refused(const TlsStream *stream) {
    return stream->refused;
}
