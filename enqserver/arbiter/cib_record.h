// Reads and swaps the record in the CIB, as cib.h describes. The calls block, for a bounded time.
#pragma once

#include "enqserver/arbiter/cib_xml.h"

typedef struct {
    char name[16];
    char server_host[HOST_BYTES_MAX + 1];
    Record written; // The last record that this process swapped in.
    char written_host[HOST_BYTES_MAX + 1];
    bool doubts_writes; // The last one was refused.

    CibView view;       // After a call that succeeded.
    CibProblem problem; // After one that did not.
} CibRecord;

void cib_record_init(CibRecord *cib, uint32_t instance, const char *server_host);
// It also tries a write if it is told to, and for as long as writes are refused.
bool cib_record_read(CibRecord *cib, bool tries_write);
// Also succeeds if the record was not `expected`: `view` tells.
bool cib_record_swap(CibRecord *cib, Record expected, Record wanted, const char *replica_host);
