// A lock's key: its name, argument, mode and order of acquisition.
#pragma once

#include "common/base/buffer.h"
#include "common/base/limits.h"
#include "common/records/blobs.h"
#include "common/records/eight.h"

enum {
    KEY_INLINE_BYTES = 26
};

// Valid UTF-8 without NUL.
typedef struct {
    Bytes bytes;
    bool ascii;
} Text;

// Each returns what is wrong with the text, or NULL. An argument loses its trailing blanks.
const char *name_problem(Bytes name);
const char *argument_parse(Bytes argument, Text *parsed);

// A key as it is stored. A zeroed Key is unused.
typedef struct {
    uint64_t order;
    uint32_t name;
    uint16_t len : 10, mode : 3, ascii : 1;
    uint16_t placement : 2;          // Left to the server's indexes. Not replicated.
    uint8_t place[KEY_INLINE_BYTES]; // The argument and blanks, or a pointer to a longer one.
} Key;

void key_set_argument(Key *key, Text argument, Blobs *blobs);
void key_clear(Key *key, Blobs *blobs);

static inline Bytes key_argument(const Key *key) {
    const uint8_t *text = key->place;
    if (key->len > KEY_INLINE_BYTES)
        memcpy((void *)&text, key->place, sizeof text);
    return bytes_of(text, key->len);
}

static inline Text key_text(const Key *key) {
    return (Text){key_argument(key), key->ascii};
}
