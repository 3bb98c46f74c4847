// Users' text: what is accepted, and how it is shown.
#pragma once

#include "common/base/buffer.h"

// Valid UTF-8 without NUL.
bool text_is_valid(Bytes text);

// Appends `text` in a form that is safe for a terminal or a log: control, line-breaking and
// direction-changing characters and invalid bytes become escapes, and a wildcard becomes `@`.
void text_append_printable(Buffer *out, Bytes text);
