// TLS 1.3 over a non-blocking socket, with a certificate at both ends. The subject's
// organizational unit is the access level. It needs only OpenSSL, and never aborts, prints or
// raises SIGPIPE, so that libenq can use it too.
#pragma once

#include "common/base/expiry.h"

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

enum {
    TLS_PROBLEM_BYTES = 512,
    TLS_NAME_BYTES = 128,
};

// Each access level may do what the ones before it may.
typedef enum {
    ACCESS_NONE,
    ACCESS_CLIENT,
    ACCESS_OPERATOR,
    ACCESS_PEER, // A server or a replicator.
} AccessLevel;

typedef struct {
    AccessLevel access_level;
    uint64_t id;               // A hash of the subject, never 0. A renewed certificate keeps it.
    char name[TLS_NAME_BYTES]; // The common name. Not yet printable.
    int64_t expires_at_s;      // Unix time.
} TlsIdentity;

// What a directory of certificates holds.
#define TLS_CA_FILE "ca.pem"
#define TLS_CERT_FILE "cert.pem"
#define TLS_KEY_FILE "key.pem"
#define TLS_CRL_FILE "crl.pem"

// PEM files. The revocation lists are in TLS_CRL_FILE beside `ca`, if there is one.
typedef struct {
    const char *ca, *cert, *key;
} TlsFiles;

typedef struct TlsContext TlsContext; // Threads may share one.
typedef struct TlsStream TlsStream;   // One thread at a time.

// Of the files in use.
typedef struct {
    TlsIdentity identity;
    Expiry expiry;         // The first of its certificate, authorities and revocation lists.
    uint64_t trust_digest; // The same wherever the same authorities and revocations count.
    uint64_t revoked;      // How many certificates.
    uint64_t generation;   // Grows with each change of the files that it takes.
} TlsSummary;

// Its own certificate must have at least the access level `least`. NULL with the cause in
// `problem`.
TlsContext *tls_context_new(const TlsFiles *files, AccessLevel least,
                            char problem[TLS_PROBLEM_BYTES]);
void tls_context_free(TlsContext *context); // After its streams. NULL is fine.
// Reads the files again, and takes all of them or none. False with the cause in `problem` if they
// do not fit together, as in the middle of a copy. One thread at a time.
bool tls_context_refresh(TlsContext *context, char problem[TLS_PROBLEM_BYTES]);
TlsSummary tls_context_summary(TlsContext *context);
const char *access_level_name(AccessLevel access_level);

// The other end must be a peer whose certificate names `host`, a DNS name or an IP address.
// Both return NULL if memory is short. The caller keeps the socket, and closes it.
TlsStream *tls_stream_dial(TlsContext *context, int socket, const char *host);
// The other end must have at least this access level.
TlsStream *tls_stream_accept(TlsContext *context, int socket, AccessLevel least);
void tls_stream_free(TlsStream *stream); // NULL is fine.

typedef enum {
    TLS_DONE,
    TLS_WANTS_READ,
    TLS_WANTS_WRITE,
    TLS_FAILED,
} TlsProgress;

// Call until TLS_DONE. The side that dials learns that its own certificate was refused only from
// its first tls_read, as EPROTO.
TlsProgress tls_handshake(TlsStream *stream);
bool tls_has_begun(const TlsStream *stream);
// After the handshake.
void tls_peer_identity(const TlsStream *stream, TlsIdentity *identity);
// Of the other end's certificate, or of one above it if that comes first.
int64_t tls_peer_expiry_s(const TlsStream *stream);

typedef enum {
    TLS_STANDS,
    TLS_RENEWED,    // It was made with a certificate of ours that has been replaced.
    TLS_DISTRUSTED, // The other end would now be refused; tls_problem says why.
} TlsStanding;

// After the handshake: what the refreshes since the last call mean for it. Cheap if there was none.
TlsStanding tls_review(TlsStream *stream);

// As recv and send: a count, 0 at the end of input, or -1 with errno, which is EAGAIN to poll and
// try again and EPROTO for a TLS failure. After EAGAIN, tls_write must be offered the same bytes
// again; they may have moved, and more may follow them.
ssize_t tls_read(TlsStream *stream, void *data, size_t capacity);
ssize_t tls_write(TlsStream *stream, const void *data, size_t len);
// Input has left the socket but was not returned yet, so poll will not announce it: read again.
bool tls_has_pending(const TlsStream *stream);

// Why the last call failed, as static text.
const char *tls_problem(const TlsStream *stream);
// The failure was about a certificate, ours or theirs, so trying again will not help.
bool tls_was_refused(const TlsStream *stream);
