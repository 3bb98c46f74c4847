#include "common/records/mark.h"

enum {
    MARK_KEEPS_HANDED_OVER = 1,
    MARK_IS_DURABLE = 2,
};

void mark_pack(Buffer *out, const Mark *mark) {
    buffer_put_varint(out, mark->kind);
    buffer_put_varint(out, mark->keep_handed_over * MARK_KEEPS_HANDED_OVER |
                               mark->is_durable * MARK_IS_DURABLE);
    buffer_put_varint(out, mark->session);
    buffer_put_varint(out, mark->token);
    buffer_put_bytes(out, mark->owner[0]);
    buffer_put_bytes(out, mark->owner[1]);
    buffer_put_bytes(out, mark->name);
    buffer_put_bytes(out, mark->argument.bytes);
}

bool mark_unpack(Bytes packed, Mark *mark) {
    Reader reader = reader_of(packed);
    uint64_t kind = reader_varint(&reader);
    uint64_t flags = reader_varint(&reader);
    *mark = (Mark){(MarkKind)kind, .keep_handed_over = flags & MARK_KEEPS_HANDED_OVER,
                   .is_durable = flags & MARK_IS_DURABLE};
    uint64_t session = reader_varint(&reader);
    mark->session = (uint32_t)session;
    mark->token = reader_varint(&reader);
    mark->owner[0] = reader_bytes(&reader);
    mark->owner[1] = reader_bytes(&reader);
    mark->name = reader_bytes(&reader);
    return !argument_parse(reader_bytes(&reader), &mark->argument) && !reader.failed &&
           reader.left == 0 && kind < MARK_KIND_COUNT && session <= SESSIONS_MAX &&
           mark->owner[0].len <= OWNER_BYTES_MAX && mark->owner[1].len <= OWNER_BYTES_MAX &&
           (kind == MARK_PROMOTION ? !name_problem(mark->name) : mark->name.len == 0);
}
