#include "common/base/memory.h"
#include "common/config/config.h"

#include <criterion/criterion.h>
#include <stdlib.h>

static Config *config;

static void forget(void) {
    config_free(config);
    config = NULL;
}

TestSuite(config, .timeout = 60, .fini = forget);

static void read_as(Program program, Bytes text) {
    forget();
    Profile profile = {0};
    profile_add_text(&profile, "etc/p", text);
    config = config_from_profile(program, profile);
}

static void read_text(const char *text) {
    read_as(PROGRAM_SERVER, bytes_of_string(text));
}

static const char *first_problem(void) {
    return config->profile.problems ? config->profile.problems->message : "";
}

static void read_cleanly(const char *text) {
    read_text(text);
    cr_assert_str_empty(first_problem(), "%s: %s", text, first_problem());
}

static void expect_error(const char *text, const char *part) {
    read_text(text);
    cr_assert(config->profile.has_error, "%s was accepted", text);
    cr_assert(strstr(first_problem(), part), "%s: \"%s\" lacks %s", text, first_problem(), part);
}

Test(config, defaults) {
    read_cleanly("");
    cr_assert_str_eq(config->servers, "127.0.0.1:3200");
    cr_assert_eq(config->replicator_port, 3300);
    cr_assert_eq(config->replication, REPLICATION_STORE);
    cr_assert_eq(config->table_bytes, 256 * MIB);
    cr_assert_eq(config->failover_timeout_ms, 500);
    cr_assert_eq(config->lease_ms, 30000);
    cr_assert_eq(config->max_lease_ms, 60000);
    cr_assert_eq(config->quota_percent, 50);
    cr_assert_eq(config->max_connections, CONNECTIONS_MAX);
    cr_assert_null(config->tls.cert);
}

Test(config, files_as_people_save_them) {
    const char *forms[] = {
        "SAPSYSTEM = 08\nenq/lease = 2s\n",
        "\xEF\xBB\xBFSAPSYSTEM=08\r\nenq/lease=2s",
        "SAPSYSTEM = 8\renq/lease = 2000 MS\r",
        "\tsapsystem\t=\t08\t\n  ENQ/Lease = 2  \n\n\n  # the end = here\n",
    };
    for (size_t index = 0; index < ARRAY_COUNT(forms); index++) {
        read_cleanly(forms[index]);
        cr_assert_eq(config->server_port, 3208);
        cr_assert_eq(config->lease_ms, 2000);
        cr_assert_eq(config_find(config, "enq/lease")->origin->line, 2);
    }
    read_as(PROGRAM_SERVER, bytes_of("\xFF\xFES\0A\0", 6));
    cr_assert(config->profile.has_error && strstr(first_problem(), "UTF-16"));
}

Test(config, the_keys_of_sap) {
    read_cleanly("enque/serverhost = a\nenque/serverinst = 07\nenqueue/table_size = 64000\n"
                 "enque/server/replication = TRUE\nenque/snapshot_pck_ids = 1600\n"
                 "enq/replicatorhost = b\nExecute_00 = local rm $(UNDEFINED)\ngw/logging =\n");
    cr_assert_str_eq(config->servers, "a:3207");
    cr_assert_eq(config->replicator_port, 3307);
    cr_assert_eq(config->table_bytes, 64000 * KIB);
    cr_assert_eq(config->replication, REPLICATION_TCP);
    read_cleanly("enq/server/replication/enable = off\nenque/encni/repl_port = 51016");
    cr_assert_eq(config->replication, REPLICATION_STORE);
    cr_assert_eq(config->replicator_port, 51016);
}

Test(config, variables) {
    read_cleanly("enq/state_dir = $(B)$(DIR_SEP)s$$\nB = $(a)/b=c\nA = /a\nSAPSYSTEM = 4\n"
                 "enq/serverport = 42$$");
    cr_assert_str_eq(config->state_dir, "/a/b=c/s04");
    cr_assert_eq(config->server_port, 4204);
    expect_error("enq/store = $(NOWHERE)/x", "enq/store: $(NOWHERE) is not defined");
    expect_error("A = $(B)\nB = $(A)\nenq/store = $(A)", "refers to itself");
    expect_error("enq/store = $(A", "lacks its )");
}

Test(config, a_relative_path_starts_at_its_profile) {
    read_cleanly("enq/tls/dir = tls\nenq/tls/key = /k");
    cr_assert_str_eq(config->tls.ca, "etc/tls/ca.pem");
    cr_assert_str_eq(config->tls.key, "/k");
}

Test(config, hosts) {
    read_cleanly("enq/replication = tcp\nenq/serverhost = a.example, ::1,[::2]:7 , 10.0.0.1:8,");
    cr_assert_str_eq(config->servers, "a.example:3200,[::1]:3200,[::2]:7,10.0.0.1:8");
    cr_assert_str_eq(config->hosts.names[2], "::2");
}

Test(config, units) {
    read_cleanly("enq/failover_timeout = 0.29s\nenq/max_lease = 2min\nenque/table_size = 8 gb");
    cr_assert_eq(config->failover_timeout_ms, 290);
    cr_assert_eq(config->max_lease_ms, 120000);
    cr_assert_eq(config->table_bytes, (uint64_t)8 << 30);
    read_cleanly("enq/max_lease = 2");
    cr_assert_eq(config->lease_ms, 2000, "the default lease follows the maximum down");
}

Test(config, a_bad_value_names_its_key_and_line) {
    const char *bad[][2] = {
        {"SAPSYSTEM", "100"},           {"enq/serverport", "0"},
        {"enq/serverport", "-1"},       {"enq/serverport", "3200 # clients"},
        {"enq/serverport", ""},         {"enq/serverport", "18446744073709554816"},
        {"enque/table_size", "64.000"}, {"enque/table_size", "64,000"},
        {"enque/table_size", "1e5"},    {"enq/lease", "5 fortnights"},
        {"enq/lease", "61s"},           {"enq/replication", "maybe"},
        {"enq/serverhost", "a,a"},      {"enq/serverhost", "a:b"},
        {"enq/serverhost", "1.2.3"},    {"enq/serverhost", "a,b,c,d,e,f,g,h,i,j,k,l,m,n,o,p,q"},
        {"enq/listen", "a:1"},          {"enq/state_dir", "\"/quoted\""},
        {"enq/state_dir", "~/enq"},     {"enq/state_dir", ""},
    };
    Profile scratch = {0};
    for (size_t index = 0; index < ARRAY_COUNT(bad); index++)
        expect_error(profile_format(&scratch, "\n%s = %s", bad[index][0], bad[index][1]),
                     profile_format(&scratch, "etc/p, line 2: %s: ", bad[index][0]));
    profile_free(&scratch);
}

Test(config, combinations) {
    expect_error("enq/arbiter = etcd", "enq/etcd/endpoints");
    expect_error("enq/arbiter = cib\nenq/replication = store", "enq/arbiter");
    expect_error("enq/tls/cert = c\nenq/tls/ca = a", "enq/tls/key");
    expect_error("enq/replication = tcp\nenq/serverport = 3300", "enq/replicatorport");
    read_text("enq/serverhost = a,b");
    cr_assert(!config->profile.has_error && strstr(first_problem(), "a store of its own"));
}

Test(config, mistakes_in_keys) {
    expect_error("enq/replicaton = tcp", "did you mean enq/replication?");
    expect_error("enq/replication tcp", "line 1: \"enq/replication tcp\" is not KEY = VALUE");
    read_text("a = 1\nicm/invalid\n= invalid\nenq/some/other/thing = 1\n\x1b[2J");
    cr_assert_not(config->profile.has_error);
    cr_assert_eq(config->profile.problem_count, 4);
    cr_assert(strstr(first_problem(), "line 2"));
    cr_assert(strstr(config->profile.last_problem->message, "\\u001b[2J"));
}

Test(config, processes_that_can_share_a_machine_get_a_state_directory_each) {
    setenv("XDG_STATE_HOME", "/state", 1);
    const char *texts[] = {"", "SAPSYSTEM = 1", "enq/listen = 127.0.0.2", "enq/serverport = 3201"};
    Profile scratch = {0};
    const char *seen[ARRAY_COUNT(texts) + 1];
    for (size_t index = 0; index < ARRAY_COUNT(seen); index++) {
        read_as(index ? PROGRAM_SERVER : PROGRAM_REPLICATOR,
                bytes_of_string(texts[index ? index - 1 : 0]));
        seen[index] = profile_format(&scratch, "%s", config->state_dir);
        cr_assert(strncmp(seen[index], "/state/enq/", strlen("/state/enq/")) == 0);
        for (size_t earlier = 0; earlier < index; earlier++)
            cr_assert_str_neq(seen[index], seen[earlier]);
    }
    read_as(PROGRAM_TOOL, bytes_of_string(""));
    cr_assert_str_eq(config->state_dir, seen[0]);
    profile_free(&scratch);
}
