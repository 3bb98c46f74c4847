#include "common/log/audit_file.h"

#include <criterion/criterion.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

static char folder[] = "/tmp/enq-audit-XXXXXX", path[64];

static void make_folder(void) {
    cr_assert(mkdtemp(folder));
    snprintf(path, sizeof path, "%s/audit.log", folder);
}

static const char *old_path(unsigned number) {
    static char old[80];
    snprintf(old, sizeof old, "%s.%u", path, number);
    return old;
}

static void remove_folder(void) {
    for (unsigned number = 1; number <= AUDIT_OLD_FILES_MAX; number++)
        unlink(old_path(number));
    unlink(path);
    rmdir(folder);
}

TestSuite(audit_file, .init = make_folder, .fini = remove_folder, .timeout = 30);

static const char *content_of(const char *name) {
    static char text[4096];
    FILE *stream = fopen(name, "r");
    cr_assert(stream, "%s", name);
    text[fread(text, 1, sizeof text - 1, stream)] = '\0';
    fclose(stream);
    return text;
}

static void add(AuditFile *file, uint64_t number) {
    AuditEntry entry = {.action = "test", .result = "ok"};
    audit_number(&entry, "number", number);
    audit_file_add(file, &entry);
}

Test(audit_file, keeps_a_few_old_files_with_the_newest_first) {
    for (unsigned number = 1; number <= AUDIT_OLD_FILES_MAX + 2; number++) {
        AuditFile *file = audit_file_open((AuditFileSettings){path, 1, KIB, true});
        add(file, number);
        cr_assert_eq(audit_file_close(file), 0);
    }
    cr_assert(strstr(content_of(old_path(AUDIT_OLD_FILES_MAX)), "\"number\":2}"));
    cr_assert(strstr(content_of(old_path(AUDIT_OLD_FILES_MAX - 1)), "\"number\":3}"));
    cr_assert_neq(access(old_path(AUDIT_OLD_FILES_MAX + 1), F_OK), 0);
}

Test(audit_file, says_how_many_lines_did_not_fit_where_they_are_missing) {
    cr_assert_eq(mkdir(path, S_IRWXU), 0);
    AuditFile *file = audit_file_open((AuditFileSettings){path, MIB, 1, true});
    for (unsigned number = 1; number <= 8; number++)
        add(file, number);
    char problem[REASON_BYTES] = "";
    while (!*problem)
        cr_assert_eq(audit_file_check(file, problem), 7);
    cr_assert(strstr(problem, path), "%s", problem);
    cr_assert_eq(rmdir(path), 0);
    do {
        problem[0] = '\0';
        audit_file_check(file, problem);
    } while (*problem);
    cr_assert_eq(audit_file_close(file), 0);
    const char *first = strstr(content_of(path), "\"number\":1}");
    cr_assert(first && strstr(first, "\"result\":\"lost\",\"lines\":7}"));
}
