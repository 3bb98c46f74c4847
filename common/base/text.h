// Users' text: what is accepted, and how it is shown.
#pragma once

#include "common/base/buffer.h"

// Valid UTF-8 without NUL.
bool text_is_valid(Bytes text);

// Of the byte order mark that some editors put at the start of a file; 0 if there is none.
size_t text_byte_order_mark_len(const char *text);

// Appends `text` in a form that is safe for a terminal or a log: control, line-breaking and
// direction-changing characters and invalid bytes become escapes, and a wildcard becomes `@`.
void text_append_printable(Buffer *out, Bytes text);
