#include "enqserver/service/labels.h"

#include "common/base/limits.h"
#include "common/base/memory.h"
#include "common/base/text.h"
#include "common/wire/frame.h"

const char *labels_append(Buffer *out, const Enq__Labels *labels) {
    const Bytes texts[] = {labels->user,   labels->client, labels->transaction,
                           labels->object, labels->host,   labels->process};
    for (size_t index = 0; index < ARRAY_COUNT(texts); index++) {
        if (texts[index].len > LABEL_BYTES_MAX)
            return "a label is longer than 128 bytes";
        if (!text_is_valid(texts[index]))
            return "a label is not valid UTF-8, or has a NUL";
    }
    Enq__Labels known = *labels;
    known.base.n_unknown_fields = 0;
    message_append(out, &known.base);
    return NULL;
}
