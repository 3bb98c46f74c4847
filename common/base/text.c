#include "common/base/text.h"

#include <stdio.h>
#include <unictype.h>
#include <unistr.h>

enum {
    WILDCARD = 0xFFFF
};

bool text_is_valid(Bytes text) {
    return text.len == 0 || (!memchr(text.data, 0, text.len) && !u8_check(text.data, text.len));
}

size_t text_byte_order_mark_len(const char *text) {
    static const char mark[] = "\xEF\xBB\xBF";
    return strncmp(text, mark, strlen(mark)) == 0 ? strlen(mark) : 0;
}

static bool needs_escape(ucs4_t character) {
    if (character >= ' ' && character <= '~')
        return false;
    return uc_is_general_category_withtable(character, UC_CATEGORY_MASK_Cc | UC_CATEGORY_MASK_Cf |
                                                           UC_CATEGORY_MASK_Zl |
                                                           UC_CATEGORY_MASK_Zp);
}

void text_append_printable(Buffer *out, Bytes text) {
    for (size_t at = 0; at < text.len;) {
        ucs4_t character = 0;
        int size = u8_mbtoucr(&character, text.data + at, text.len - at);
        char escape[16];
        if (size < 0) {
            size = 1;
            buffer_append(out, escape, snprintf(escape, sizeof escape, "\\x%02x", text.data[at]));
        } else if (character == WILDCARD) {
            buffer_append(out, "@", 1);
        } else if (needs_escape(character)) {
            buffer_append(out, escape, snprintf(escape, sizeof escape, "\\u%04x", character));
        } else {
            buffer_append(out, text.data + at, size);
        }
        at += size;
    }
}
