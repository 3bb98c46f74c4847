// Calls the CIB arbiter from a test, for instance 99, and prints the record or the problem.
//
//     cib_probe                       read
//     cib_probe EXPECTED WANTED HOST  swap; a record is as the CIB holds it, or "none"
#include "enqserver/arbiter/cib_record.h"

#include <stdio.h>

static Record record_of(const char *text) {
    Record record = {0};
    record_text_parse(bytes_of_string(text), &record, NULL);
    return record;
}

int main(int argc, char **argv) {
    static CibRecord cib;
    cib_record_init(&cib, 99, "elsewhere");
    if (argc == 4 ? !cib_record_swap(&cib, record_of(argv[1]), record_of(argv[2]), argv[3])
                  : !cib_record_read(&cib, false)) {
        puts(cib.problem.text);
        return 1;
    }
    puts(cib.view.record.epoch ? record_text_print(cib.view.record, NULL).text : "none");
    return 0;
}
