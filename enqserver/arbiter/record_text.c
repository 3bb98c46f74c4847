#include "enqserver/arbiter/record_text.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

RecordText record_text_print(Record record, const char *host) {
    RecordText line;
    int len = snprintf(line.text, sizeof line.text,
                       "table=%016" PRIx64 " epoch=%" PRIu64 " replica=%016" PRIx64,
                       record.table_id, record.epoch, record.replica);
    if (!host || !*host)
        return line;
    snprintf(line.text + len, sizeof line.text - len, " host=%.*s", HOST_BYTES_MAX, host);
    for (char *next = line.text + len + strlen(" host="); *next; next++)
        if (!isalnum((unsigned char)*next) && !strchr(".-_:", *next))
            *next = '_';
    return line;
}

static const char *value_of(const RecordText *line, const char *key) {
    const char *found = strstr(line->text, key);
    return found ? found + strlen(key) : "";
}

bool record_text_parse(Bytes text, Record *record, char host[HOST_BYTES_MAX + 1]) {
    RecordText line = {0};
    if (text.len == 0 || text.len >= sizeof line.text)
        return false;
    memcpy(line.text, text.data, text.len);
    Record parsed = {
        .table_id = strtoull(value_of(&line, "table="), NULL, 16),
        .epoch = strtoull(value_of(&line, " epoch="), NULL, 10),
        .replica = strtoull(value_of(&line, " replica="), NULL, 16),
    };
    const char *parsed_host = value_of(&line, " host=");
    if (parsed.epoch == 0 ||
        !bytes_equal(text, bytes_of_string(record_text_print(parsed, parsed_host).text)))
        return false;
    *record = parsed;
    if (host)
        snprintf(host, HOST_BYTES_MAX + 1, "%.*s", HOST_BYTES_MAX, parsed_host);
    return true;
}
