#include "enqserver/arbiter/cib_record.h"

#include "common/base/clock.h"

#include <stdio.h>
#include <stdlib.h>

enum {
    LOCAL_TIMEOUT_MS = 5000,
    // Short, because a dead node never answers, and its fencing must be noticed soon.
    NODE_TIMEOUT_MS = 1000,
};

void cib_record_init(CibRecord *cib, uint32_t instance, const char *server_host) {
    *cib = (CibRecord){0};
    snprintf(cib->name, sizeof cib->name, "enq-%02u", instance);
    snprintf(cib->server_host, sizeof cib->server_host, "%s", server_host);
}

// Of the local copy if `node` is NULL. Pacemaker 3.0.2 deprecates --node, but has no other way to
// read another node's copy. A test in tests/cluster shows whether a version still honours it.
static CibCommand start_query(const CibRecord *cib, const char *node) {
    char *xpath = cib_view_query(cib->name);
    const char *arguments[] = {
        "cibadmin", "--query", "--no-children", "--xpath", xpath, node ? "--node" : NULL,
        node,       NULL,
    };
    CibCommand command = cib_command_start(arguments, node ? NODE_TIMEOUT_MS : LOCAL_TIMEOUT_MS);
    free(xpath);
    return command;
}

static bool finish_query(CibCommand command, const char *node, CibView *view, CibProblem *problem) {
    Buffer answer = {0};
    CibOutcome outcome = cib_command_finish(command, &answer, problem);
    if (outcome == CIB_SILENT && node)
        cib_fail(problem, "node %s does not answer, and is not fenced yet", node);
    bool is_read = outcome == CIB_DONE && cib_view_parse(buffer_bytes(&answer), view, problem);
    buffer_free(&answer);
    return is_read;
}

static bool node_agrees(CibRecord *cib, const CibNode *node, CibCommand query) {
    CibView theirs;
    return finish_query(query, node->name, &theirs, &cib->problem) &&
           (record_equal(theirs.record, cib->view.record) ||
            cib_fail(&cib->problem, "node %s has another record in its CIB", node->name));
}

static bool all_nodes_agree(CibRecord *cib) {
    const CibNode *nodes = cib->view.nodes;
    size_t count = cib->view.node_count;
    CibCommand queries[CIB_NODES_MAX];
    for (size_t i = 0; i < count; i++)
        if (nodes[i].state == NODE_PRESENT)
            queries[i] = start_query(cib, nodes[i].name);
    bool all_agree = true;
    for (size_t i = 0; i < count; i++)
        if (nodes[i].state == NODE_PRESENT)
            all_agree &= node_agrees(cib, &nodes[i], queries[i]);
    return all_agree;
}

// Reads the local copy, and has each node that may still act confirm its record.
static bool survey(CibRecord *cib) {
    if (!finish_query(start_query(cib, NULL), NULL, &cib->view, &cib->problem))
        return false;
    for (const CibNode *node = cib->view.nodes; node < cib->view.nodes + cib->view.node_count;
         node++)
        if (node->state == NODE_LOST)
            return cib_fail(&cib->problem, "node %s is away, and is not fenced yet", node->name);
    return all_nodes_agree(cib);
}

// Frees `update`.
static CibOutcome modify(CibRecord *cib, const char *condition, char *update) {
    const char *arguments[] = {
        "cibadmin", "--modify", "--xpath", condition, "--xml-text", update, NULL,
    };
    Buffer output = {0};
    CibOutcome outcome =
        cib_command_finish(cib_command_start(arguments, LOCAL_TIMEOUT_MS), &output, &cib->problem);
    buffer_free(&output);
    free(update);
    cib->doubts_writes = outcome == CIB_FAILED;
    return outcome;
}

// Replaces the record of the last survey, unless it has changed since.
static bool replace(CibRecord *cib, Record wanted, const char *replica_host) {
    char *condition = cib_unchanged_condition(cib->name, &cib->view);
    CibOutcome outcome = modify(
        cib, condition, cib_update(cib->name, &cib->view, wanted, replica_host, cib->server_host));
    free(condition);
    if (outcome != CIB_DONE)
        return outcome == CIB_NO_MATCH && survey(cib);
    cib->view.record = wanted;
    snprintf(cib->view.replica_host, sizeof cib->view.replica_host, "%s", replica_host);
    return all_nodes_agree(cib);
}

// Loading an old configuration takes the record back with it. Pacemaker runs one server at a time,
// so this one knows the latest record, and puts it back.
bool cib_record_read(CibRecord *cib, bool tries_write) {
    if (!survey(cib))
        return false;
    if ((tries_write || cib->doubts_writes) &&
        modify(cib, "/cib", cib_trial_update(cib->name, steady_us())) != CIB_DONE)
        return false;
    Record found = cib->view.record;
    bool went_back = found.epoch <= cib->written.epoch && !record_equal(found, cib->written);
    return !went_back || replace(cib, cib->written, cib->written_host);
}

bool cib_record_swap(CibRecord *cib, Record expected, Record wanted, const char *replica_host) {
    if (!cib_record_read(cib, false))
        return false;
    if (record_equal(cib->view.record, expected) && !replace(cib, wanted, replica_host))
        return false;
    if (record_equal(cib->view.record, wanted)) {
        cib->written = wanted;
        snprintf(cib->written_host, sizeof cib->written_host, "%s", replica_host);
    }
    return true;
}
