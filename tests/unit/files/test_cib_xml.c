// What is made of the CIB. The samples are cibadmin's answers to cib_view_query on n1, in a cluster
// of tests/cluster/lab.
#include "common/base/memory.h"
#include "enqserver/arbiter/cib_xml.h"

#include <criterion/criterion.h>
#include <stdio.h>

TestSuite(cib_xml, .timeout = 30);

static void expect_nodes(const char *sample, NodeState n2, NodeState n3) {
    static const char *const versions[] = {"2.1.5", "3.0.0"};
    static char path[4 * KIB], answer[CIB_ANSWER_BYTES_MAX];
    static CibView view;
    for (size_t index = 0; index < ARRAY_COUNT(versions); index++) {
        snprintf(path, sizeof path, CIB_SAMPLES "/pacemaker-%s/%s.xml", versions[index], sample);
        FILE *file = fopen(path, "re");
        cr_assert_not_null(file, "%s", path);
        size_t len = fread(answer, 1, sizeof answer, file);
        fclose(file);
        CibProblem problem = {0};
        cr_assert(cib_view_parse(bytes_of(answer, len), &view, &problem), "%s", problem.text);
        cr_assert(record_equal(view.record, (Record){1, 2, 3}), "%s", path);
        cr_assert_eq(view.node_count, 3, "%s", path);
        NodeState expected[] = {NODE_PRESENT, n2, n3};
        for (const CibNode *node = view.nodes; node < view.nodes + view.node_count; node++)
            cr_assert_eq(node->state, expected[node->id - 1], "%s in %s", node->name, path);
    }
}

Test(cib_xml, a_member_is_present_whether_that_is_a_word_or_a_time) {
    expect_nodes("healthy", NODE_PRESENT, NODE_PRESENT);
}

Test(cib_xml, a_node_that_has_crashed_is_lost_until_it_is_fenced) {
    expect_nodes("n3-lost", NODE_PRESENT, NODE_LOST);
}

Test(cib_xml, a_node_that_was_stopped_or_fenced_is_down) {
    expect_nodes("n2-stopped-n3-fenced", NODE_DOWN, NODE_DOWN);
}
