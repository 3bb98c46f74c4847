#include "common/net/tls_context.h"

#include <errno.h>
#include <limits.h>
#include <openssl/err.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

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

static BIO_METHOD *socket_method_new(void) {
    BIO_METHOD *method = BIO_meth_new(BIO_TYPE_SOURCE_SINK, "enq socket");
    if (method) {
        BIO_meth_set_write(method, socket_write);
        BIO_meth_set_read(method, socket_read);
        BIO_meth_set_ctrl(method, socket_control);
    }
    return method;
}

// The first `len` bytes of `path`, then `name`. Absolute, since the program may change directory.
static char *lasting_path(const char *path, size_t len, const char *name) {
    char directory[PATH_MAX], *joined = NULL;
    bool is_relative = *path != '/' && getcwd(directory, sizeof directory);
    return asprintf(&joined, "%s%s%.*s%s", is_relative ? directory : "", is_relative ? "/" : "",
                    (int)len, path, name) < 0
               ? NULL
               : joined;
}

static bool keep_paths(char *paths[PEM_KINDS], const TlsFiles *files) {
    const char *slash = strrchr(files->ca, '/');
    paths[PEM_CA] = lasting_path(files->ca, strlen(files->ca), "");
    paths[PEM_CERT] = lasting_path(files->cert, strlen(files->cert), "");
    paths[PEM_KEY] = lasting_path(files->key, strlen(files->key), "");
    paths[PEM_CRL] = lasting_path(files->ca, slash ? slash + 1 - files->ca : 0, TLS_CRL_FILE);
    return paths[PEM_CA] && paths[PEM_CERT] && paths[PEM_KEY] && paths[PEM_CRL];
}

TlsContext *tls_context_new(const TlsFiles *files, AccessLevel least,
                            char problem[TLS_PROBLEM_BYTES]) {
    TlsContext *context = calloc(1, sizeof *context);
    if (context) {
        context->least = least;
        context->socket_method = socket_method_new();
        pthread_mutex_init(&context->mutex, NULL);
    }
    if (!context || !context->socket_method || !keep_paths(context->paths, files))
        snprintf(problem, TLS_PROBLEM_BYTES, "cannot set TLS up: %s", strerror(ENOMEM));
    else if (tls_context_refresh(context, problem))
        return context;
    tls_context_free(context);
    return NULL;
}

void tls_context_free(TlsContext *context) {
    if (!context)
        return;
    credentials_free(&context->current);
    SSL_CTX_free(context->former);
    BIO_meth_free(context->socket_method);
    for (PemKind kind = 0; kind < PEM_KINDS; kind++)
        free(context->paths[kind]);
    pthread_mutex_destroy(&context->mutex);
    free(context);
}

// Leaves in `next` what is no longer needed.
static void take(TlsContext *context, TlsCredentials *next) {
    pthread_mutex_lock(&context->mutex);
    TlsCredentials old = context->current;
    context->current = *next;
    *next = old;
    if (old.ssl && !context->shows_former &&
        !credentials_show(&context->current, SSL_CTX_get0_certificate(old.ssl))) {
        next->ssl = context->former;
        context->former = old.ssl;
    }
    context->shows_former = false;
    context->current.summary.generation = ++context->generation;
    pthread_mutex_unlock(&context->mutex);
}

bool tls_context_refresh(TlsContext *context, char problem[TLS_PROBLEM_BYTES]) {
    PemFiles files;
    ERR_clear_error();
    bool is_good = pem_files_read(&files, context->paths, problem);
    if (is_good && memcmp(files.digest, context->digest, sizeof files.digest) != 0) {
        TlsCredentials next = {0};
        is_good = credentials_load(&next, &files, context->least, &context->current);
        if (is_good) {
            take(context, &next);
            memcpy(context->digest, files.digest, sizeof files.digest);
        }
        credentials_free(&next);
    }
    pem_files_free(&files);
    ERR_clear_error();
    return is_good;
}

TlsSummary tls_context_summary(TlsContext *context) {
    pthread_mutex_lock(&context->mutex);
    TlsSummary summary = context->current.summary;
    pthread_mutex_unlock(&context->mutex);
    return summary;
}

SSL *context_begin(TlsContext *context, bool dials, uint64_t *generation) {
    pthread_mutex_lock(&context->mutex);
    SSL_CTX *current = context->current.ssl;
    SSL *ssl = SSL_new(dials && context->shows_former ? context->former : current);
    if (ssl)
        SSL_set1_verify_cert_store(ssl, SSL_CTX_get_cert_store(current));
    *generation = context->generation;
    pthread_mutex_unlock(&context->mutex);
    return ssl;
}

int context_judge(TlsContext *context, STACK_OF(X509) * chain) {
    pthread_mutex_lock(&context->mutex);
    int verdict = trust_judge(&context->current.trust, chain);
    pthread_mutex_unlock(&context->mutex);
    return verdict;
}

bool context_has_replaced(TlsContext *context, const SSL *ssl) {
    pthread_mutex_lock(&context->mutex);
    bool is_replaced = !credentials_show(&context->current, SSL_get_certificate(ssl));
    pthread_mutex_unlock(&context->mutex);
    return is_replaced;
}

bool context_try_another(TlsContext *context, const SSL *refused) {
    pthread_mutex_lock(&context->mutex);
    bool was_current = credentials_show(&context->current, SSL_get_certificate(refused));
    if (SSL_get_SSL_CTX(refused) == context->former && context->shows_former) {
        SSL_CTX_free(context->former);
        context->former = NULL;
    }
    context->shows_former = context->former && (was_current || context->shows_former);
    bool has_another = !was_current || context->shows_former;
    pthread_mutex_unlock(&context->mutex);
    return has_another;
}
