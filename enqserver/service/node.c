#include "enqserver/service/node.h"

const char *role_name(Role role) {
    static const char *const names[ROLE_COUNT] = {
        [ROLE_STANDBY] = "standing by",
        [ROLE_LOADING] = "loading the table",
        [ROLE_INDEXING] = "indexing the table",
        [ROLE_CLAIMING] = "advancing the record",
        [ROLE_PRIMARY] = "primary",
        [ROLE_DRAINING] = "handing over",
    };
    return names[role];
}

const char *node_why_not_serving(const Node *node, const Context *context) {
    if (context->stopping)
        return "the server is stopping";
    if (node->role == ROLE_STANDBY || node->role == ROLE_PRIMARY)
        return node->second_copy->why_not_serving(node->second_copy);
    return role_name(node->role);
}
