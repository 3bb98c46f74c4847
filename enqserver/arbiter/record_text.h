// The record as an arbiter holds it: one line that an operator can read.
//
//     table=00c0ffee00c0ffee epoch=7 replica=0123456789abcdef host=node2
#pragma once

#include "common/base/buffer.h"
#include "common/base/limits.h"
#include "common/state/record.h"

typedef struct {
    char text[HOST_BYTES_MAX + 96];
} RecordText;

// Without a `host`, or with an empty one, the line ends after the replica. Characters of the host
// other than letters, digits and ".-_:" become "_", so the line is safe in XML and in a shell.
RecordText record_text_print(Record record, const char *host);

// False unless `text` is exactly what record_text_print makes of a record with an epoch above 0.
// `host` may be NULL.
bool record_text_parse(Bytes text, Record *record, char host[HOST_BYTES_MAX + 1]);
