// gRPC's framing over libnghttp2, for one connection: HTTP/2 frames in, whole messages out, and the
// other way round. It refuses the calls that break the protocol or a limit. It does no I/O.
#pragma once

#include "common/wire/frame.h"
#include "enqserver/grpc/headers.h"

#include <sys/queue.h>

// One call. Only `id` and `headers` are for the transport's owner to read.
typedef struct Stream {
    int32_t id;
    CallHeaders headers;

    Buffer input, output;
    size_t input_taken, output_sent;
    uint32_t message_count;
    bool caller_has_ended, has_responded, is_finished, is_ready;
    GrpcStatus status; // To follow the output, once it is finished.
    LIST_ENTRY(Stream) place;
    TAILQ_ENTRY(Stream) ready_place;
} Stream;

typedef struct Transport Transport;

typedef struct {
    size_t stream_size; // Of the owner's struct, which begins with a Stream and starts out zeroed.
    // The stream is about to be freed. Must not call the transport.
    void (*closed)(void *context, Stream *stream);
    void *context;
} TransportOwner;

Transport *transport_new(TransportOwner owner, uint64_t now_us);
// Calls nobody back.
void transport_free(Transport *transport);

// FRAME_WHOLE if `input` begins with what an HTTP/2 client sends first, FRAME_PARTIAL if it may.
// On FRAME_WHOLE, moves `input` past that.
FrameStatus http2_next_preface(Bytes *input, Bytes *preface);
// As frame_next, but the frame includes its header.
FrameStatus http2_next_frame(Bytes *input, size_t payload_bytes_max, Bytes *frame);

// Takes the preface, or one frame.
void transport_receive(Transport *transport, Bytes frame, uint64_t now_us);
// Returns a stream that has a whole message, or NULL. The message lasts until the next call.
Stream *transport_next_message(Transport *transport, Bytes *message);

// NULL if it has closed or is finished.
Stream *transport_stream(const Transport *transport, int32_t id);
// Both do nothing if it is finished. After a message, the status must have only constant parts.
void transport_send(Transport *transport, Stream *stream, const ProtobufCMessage *message);
void transport_finish(Transport *transport, Stream *stream, GrpcStatus status);
// Appends what may be sent now. Streams close only here and in transport_receive.
void transport_write(Transport *transport, Buffer *out);

// Nothing is sent while it is held. A call or a GOAWAY ends the hold too.
void transport_set_held(Transport *transport, bool is_held);
// The caller is to use a new connection for further calls. Those that have begun go on.
void transport_retire(Transport *transport, const char *why);
// Also ends every call with UNAVAILABLE. `why` is a constant.
void transport_shut_down(Transport *transport, const char *why, Buffer *out);
// After transport_write: why the connection must be closed, or NULL.
const char *transport_problem(const Transport *transport);

// Memory for calls, beyond what an idle connection may take.
size_t transport_input_bytes(const Transport *transport);
// Responses that wait for the caller's flow control.
size_t transport_output_bytes(const Transport *transport);
