#include "common/records/key.h"

#include "common/base/text.h"

#include <unistr.h>

const char *name_problem(Bytes name) {
    if (name.len == 0)
        return "the lock name is empty";
    bool ascii = is_ascii_without_nul(name);
    if (!ascii && !text_is_valid(name))
        return "the lock name is not valid UTF-8, or contains NUL";
    if ((ascii ? name.len : u8_mbsnlen(name.data, name.len)) > NAME_CHARS_MAX)
        return "the lock name is longer than 30 characters";
    return NULL;
}

const char *argument_parse(Bytes argument, Text *parsed) {
    while (argument.len > 0 && argument.data[argument.len - 1] == ' ')
        argument.len--;
    bool ascii = is_ascii_without_nul(argument);
    *parsed = (Text){argument, ascii};
    if (!ascii && !text_is_valid(argument))
        return "the argument is not valid UTF-8, or contains NUL";
    if (argument.len > ARGUMENT_CHARS_MAX &&
        u8_mbsnlen(argument.data, argument.len) > ARGUMENT_CHARS_MAX)
        return "the argument is longer than 150 characters";
    return NULL;
}

void key_set_argument(Key *key, Text argument, Blobs *blobs) {
    key->len = argument.bytes.len;
    key->ascii = argument.ascii;
    memset(key->place, ' ', sizeof key->place);
    uint8_t *text = key->place;
    if (argument.bytes.len > KEY_INLINE_BYTES) {
        text = blob_take(blobs, argument.bytes.len);
        memcpy(key->place, (void *)&text, sizeof text);
    }
    if (argument.bytes.len > 0)
        memcpy(text, argument.bytes.data, argument.bytes.len);
}

void key_clear(Key *key, Blobs *blobs) {
    if (key->len > KEY_INLINE_BYTES)
        blob_give(blobs, key_argument(key).data, key->len);
    *key = (Key){0};
}
