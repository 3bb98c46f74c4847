// Short text, read eight bytes at a time with the first in the lowest bits. A request touches a
// dozen such strings, and for their lengths a call into the C library costs more than the work.
#pragma once

#include "common/base/buffer.h"

#include <endian.h>

#define EACH_BYTE(byte) ((uint64_t)(byte)*0x0101010101010101U)

static inline uint64_t load_eight(const uint8_t *bytes) {
    uint64_t eight;
    memcpy(&eight, bytes, sizeof eight);
    return le64toh(eight);
}

// Blanks follow the end.
static inline uint64_t load_padded(Bytes text, size_t at) {
    if (at + 8 <= text.len)
        return load_eight(text.data + at);
    uint64_t eight = EACH_BYTE(' ');
    if (at >= text.len)
        return eight;
    size_t bits = (text.len - at) * 8;
    if (text.len >= 8)
        return load_eight(text.data + text.len - 8) >> (64 - bits) | eight << bits;
    for (size_t last = text.len; last > at; last--)
        eight = eight << 8 | text.data[last - 1];
    return eight;
}

// How many of the first `len` bytes are equal before any differs.
static inline size_t common_prefix(const uint8_t *a, const uint8_t *b, size_t len) {
    size_t at = 0;
    if (len < 8) {
        while (at < len && a[at] == b[at])
            at++;
        return at;
    }
    while (at < len - 8 && load_eight(a + at) == load_eight(b + at))
        at += 8;
    at = at < len - 8 ? at : len - 8;
    uint64_t differing = load_eight(a + at) ^ load_eight(b + at);
    return differing ? at + __builtin_ctzll(differing) / 8 : len;
}

static inline bool is_ascii_without_nul(Bytes text) {
    uint64_t last = text.len < 8 ? load_padded(text, 0) : load_eight(text.data + text.len - 8);
    uint64_t odd = last | (last - EACH_BYTE(1));
    for (size_t at = 0; at + 8 < text.len; at += 8)
        odd |= load_eight(text.data + at) | (load_eight(text.data + at) - EACH_BYTE(1));
    return !(odd & EACH_BYTE(0x80));
}
