// A socket that carries frames, plain or under TLS. Input is parsed in the loop's shared buffer,
// and a connection keeps only what it could not deliver, so an idle one holds almost no memory.
#pragma once

#include "common/base/limits.h"
#include "common/net/address.h"
#include "common/net/link.h"
#include "common/net/loop.h"
#include "common/net/tls.h"
#include "common/wire/frame.h"

enum {
    // A light turn reads no more. So a long request, or a long pipeline, never starts in one.
    LIGHT_READ_BYTES = 2048
};

typedef struct ConnectionGroup ConnectionGroup;

// Those marked optional may be NULL.
typedef struct {
    void (*secured)(Connection *connection); // Optional: the TLS handshake is done.
    void (*frame)(Connection *connection, Bytes payload);
    // Optional, and tried first: takes some frames off the front of `input`, or returns false.
    // After the first it must heed connection_takes_input, and the steady time `until_us`.
    bool (*frames)(Connection *connection, Bytes *input, uint64_t until_us);
    void (*heard)(Connection *connection); // Optional: part of a frame has arrived.
    // Optional, every 10 ms or so: its input waits for a turn. Must not close or pause it.
    void (*waits)(Connection *connection);
    // Optional: some output has left. This is outside a pass.
    void (*wrote)(Connection *connection);
    // It has ended, but not by connection_close. `problem` is NULL if the other end just left.
    void (*broken)(Connection *connection, const char *problem);
    // Some time after either end: its memory may be freed.
    void (*released)(Connection *connection);
} ConnectionEvents;

struct Connection {
    Link link;
    const ConnectionEvents *events;
    Loop *loop;
    TlsStream *tls; // NULL if plain.
    int socket;
    int polled;      // The events that libuv watches for.
    int write_error; // Reported after what there is to read.
    bool is_open;
    bool is_reading;
    bool is_urgent;
    bool is_handshaking;
    bool is_blocked;  // The kernel takes no more output for now.
    bool has_backlog; // `input` may hold whole frames.
    bool is_bulky;    // Its last read was too long for a light turn.
    // frame_next, unless the owner has another kind of frame.
    FrameStatus (*next_frame)(Bytes *input, size_t payload_bytes_max, Bytes *frame);
    size_t frame_bytes_max;
    Buffer input, output;
    size_t owner_input_bytes, owner_output_bytes; // Its owner keeps these. They count in its group.
    size_t output_sent;
    Task write, urgent_read;
    Turn turn;
    unsigned polls_in_queue; // That have reported it since it began to wait for turns.

    ConnectionGroup *group;
    TAILQ_ENTRY(Connection) membership;
    uint64_t entered_ms;
    size_t counted_input_bytes, counted_output_bytes;

    TAILQ_ENTRY(Connection) in_rounds; // Of its loop, once a TLS handshake is done.
    uv_poll_t poll;
    char address[ADDRESS_TEXT_BYTES]; // Of the other end.
};

// Both take a connected, non-blocking socket over; `tls` is NULL for a plain one. Frames may be
// FIRST_FRAME_BYTES_MAX long until the owner raises `frame_bytes_max`.
void connection_accept(Connection *connection, Loop *loop, int socket, TlsContext *tls,
                       AccessLevel least, const ConnectionEvents *events);
void connection_dial(Connection *connection, Loop *loop, int socket, TlsContext *tls,
                     const char *host, const ConnectionEvents *events);
// For replication: it is written first, read in large pieces, and read in every pass under load.
void connection_make_urgent(Connection *connection);

void connection_send(Connection *connection, Bytes bytes);
void connection_send_message(Connection *connection, const ProtobufCMessage *message);
// For an owner that has appended to `output` itself.
void connection_plan_write(Connection *connection);
// No frame is delivered while it is not reading, or while too much of its output is unsent.
void connection_set_reading(Connection *connection, bool reading);
// Makes one last try to write.
void connection_close(Connection *connection);
// Closes it and tells its owner. Only within a pass, and not from within a core.
void connection_break(Connection *connection, const char *problem);

static inline size_t connection_unsent(const Connection *connection) {
    return connection->output.len - connection->output_sent;
}

// A client that does not read its replies gets no more. A peer's acknowledgements always count.
static inline bool connection_takes_input(const Connection *connection) {
    return connection->is_open && connection->is_reading &&
           (connection_unsent(connection) <= CLIENT_OUTPUT_PAUSE_BYTES || connection->is_urgent);
}
