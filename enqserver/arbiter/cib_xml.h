// What enq reads from the CIB and writes to it. `name` is that of the instance, such as "enq-00":
//
//     cluster property  enq-00-record   the record
//     cluster property  enq-00-trial    any number, written to see whether writes are allowed
//     node attribute    enq-00-replica  1 on the recorded replica's node, else 0
//     node attribute    enq-00-server   1 on the node of the server that wrote the record, else 0
#pragma once

#include "enqserver/arbiter/cib_admin.h"
#include "enqserver/arbiter/record_text.h"

typedef enum {
    NODE_LOST, // Unseen, or gone and not yet fenced: it may be running a cluster of its own.
    NODE_PRESENT,
    NODE_DOWN, // Fenced, or shut down.
} NodeState;

typedef struct {
    uint32_t id;
    char name[HOST_BYTES_MAX + 1];
    NodeState state;
} CibNode;

// One node's copy of the CIB.
typedef struct {
    Record record; // Zero if there is none.
    char replica_host[HOST_BYTES_MAX + 1];
    CibNode nodes[CIB_NODES_MAX];
    size_t node_count;
} CibView;

// The XPath whose answer, without children, cib_view_parse reads. The caller frees each text.
char *cib_view_query(const char *name);
bool cib_view_parse(Bytes answer, CibView *view, CibProblem *problem);

// An XPath that matches the CIB's root only while it holds the view's record.
char *cib_unchanged_condition(const char *name, const CibView *view);
// The XML to merge into the root.
char *cib_update(const char *name, const CibView *view, Record wanted, const char *replica_host,
                 const char *server_host);
// The same for a trial. Pacemaker checks permission only if `number` is a new one.
char *cib_trial_update(const char *name, uint64_t number);
