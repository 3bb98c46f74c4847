#include "enqserver/arbiter/cib_xml.h"

#include "common/base/memory.h"

#include <expat.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

__attribute__((format(printf, 1, 2))) static char *formatted(const char *format, ...) {
    char *text = NULL;
    va_list arguments;
    va_start(arguments, format);
    REQUIRE(vasprintf(&text, format, arguments) >= 0);
    va_end(arguments);
    return text;
}

static char *record_path(const char *name) {
    return formatted("/cib/configuration/crm_config/*/nvpair[@id='%s-record']", name);
}

char *cib_view_query(const char *name) {
    char *record = record_path(name);
    // Remote and guest nodes hold no CIB.
    char *query = formatted("/cib|%s|/cib/configuration/nodes/node[not(@type='remote')]"
                            "|/cib/status/node_state[not(@remote_node='true')]",
                            record);
    free(record);
    return query;
}

typedef struct {
    CibView *view;
    CibProblem *problem;
    bool is_valid;
} Parse;

static const char *attribute(const char **attributes, const char *name) {
    for (; *attributes; attributes += 2)
        if (strcmp(attributes[0], name) == 0)
            return attributes[1];
    return "";
}

static bool has(const char **attributes, const char *name, const char *value) {
    return strcmp(attribute(attributes, name), value) == 0;
}

static uint32_t node_id(const char **attributes) {
    return (uint32_t)strtoul(attribute(attributes, "id"), NULL, 10);
}

static bool parse_record(Parse *parse, const char **attributes) {
    const char *value = attribute(attributes, "value");
    return record_text_parse(bytes_of_string(value), &parse->view->record,
                             parse->view->replica_host) ||
           cib_fail(parse->problem, "the cluster property %s is not a record: \"%s\"",
                    attribute(attributes, "id"), value);
}

static bool parse_node(Parse *parse, const char **attributes) {
    if (parse->view->node_count == CIB_NODES_MAX)
        return cib_fail(parse->problem, "the cluster has more than %d nodes", CIB_NODES_MAX);
    CibNode *node = &parse->view->nodes[parse->view->node_count++];
    node->id = node_id(attributes);
    snprintf(node->name, sizeof node->name, "%s", attribute(attributes, "uname"));
    return true;
}

// Since Pacemaker 2.1.7 the word's place has the time since when it holds, or 0 if it does not.
static bool holds(const char **attributes, const char *name, const char *word) {
    return has(attributes, name, word) || strtoll(attribute(attributes, name), NULL, 10) > 0;
}

// Pacemaker expects a node to be down once it has fenced it, or has let it shut down.
static NodeState node_state(const char **attributes) {
    bool is_online = holds(attributes, "in_ccm", "true") && holds(attributes, "crmd", "online");
    bool has_joined = is_online && has(attributes, "join", "member");
    if (has(attributes, "expected", "down") && !has_joined)
        return NODE_DOWN;
    return is_online ? NODE_PRESENT : NODE_LOST;
}

// The matches come in the CIB's order, so the nodes precede their states.
static void parse_element(void *context, const char *tag, const char **attributes) {
    Parse *parse = context;
    if (strcmp(tag, "nvpair") == 0)
        parse->is_valid &= parse_record(parse, attributes);
    else if (strcmp(tag, "node") == 0)
        parse->is_valid &= parse_node(parse, attributes);
    else if (strcmp(tag, "node_state") == 0)
        for (size_t i = 0; i < parse->view->node_count; i++)
            if (parse->view->nodes[i].id == node_id(attributes))
                parse->view->nodes[i].state = node_state(attributes);
}

bool cib_view_parse(Bytes answer, CibView *view, CibProblem *problem) {
    *view = (CibView){0};
    Parse parse = {view, problem, .is_valid = true};
    XML_Parser parser = XML_ParserCreate(NULL);
    REQUIRE(parser);
    XML_SetUserData(parser, &parse);
    XML_SetStartElementHandler(parser, parse_element);
    bool is_xml = XML_Parse(parser, (char *)answer.data, (int)answer.len, true) == XML_STATUS_OK;
    XML_ParserFree(parser);
    if (!is_xml)
        return cib_fail(problem, "cibadmin's answer is not XML");
    return parse.is_valid && (view->node_count > 0 || cib_fail(problem, "the CIB shows no nodes"));
}

char *cib_unchanged_condition(const char *name, const CibView *view) {
    char *record = record_path(name);
    char *condition = view->record.epoch == 0
                          ? formatted("/cib[not(%s)]", record)
                          : formatted("/cib[%s/@value='%s']", record,
                                      record_text_print(view->record, view->replica_host).text);
    free(record);
    return condition;
}

// Either name may come with its domain or without.
static bool is_host(const CibNode *node, const char *host) {
    size_t len = MIN_OF(strlen(node->name), strlen(host));
    return strncasecmp(node->name, host, len) == 0 && strchr(".", node->name[len]) &&
           strchr(".", host[len]);
}

static void write_flag(FILE *xml, const CibNode *node, const char *name, const char *flag,
                       const char *host) {
    fprintf(xml, "<nvpair id='nodes-%u-%s-%s' name='%s-%s' value='%d'/>", node->id, name, flag,
            name, flag, is_host(node, host));
}

char *cib_update(const char *name, const CibView *view, Record wanted, const char *replica_host,
                 const char *server_host) {
    char *text = NULL;
    size_t len = 0;
    FILE *xml = open_memstream(&text, &len);
    REQUIRE(xml);
    fprintf(xml,
            "<cib><configuration><crm_config><cluster_property_set id='%s'>"
            "<nvpair id='%s-record' name='%s-record' value='%s'/>"
            "</cluster_property_set></crm_config><nodes>",
            name, name, name, record_text_print(wanted, replica_host).text);
    for (const CibNode *node = view->nodes; node < view->nodes + view->node_count; node++) {
        fprintf(xml, "<node id='%u'><instance_attributes id='nodes-%u'>", node->id, node->id);
        write_flag(xml, node, name, "replica", replica_host);
        write_flag(xml, node, name, "server", server_host);
        fputs("</instance_attributes></node>", xml);
    }
    fputs("</nodes></configuration></cib>", xml);
    REQUIRE(fclose(xml) == 0);
    return text;
}

char *cib_trial_update(const char *name, uint64_t number) {
    return formatted("<cib><configuration><crm_config><cluster_property_set id='%s'>"
                     "<nvpair id='%s-trial' name='%s-trial' value='%" PRIu64 "'/>"
                     "</cluster_property_set></crm_config></configuration></cib>",
                     name, name, name, number);
}
