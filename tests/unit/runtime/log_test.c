#include "common/base/limits.h"
#include "common/log/log.h"

#include <criterion/criterion.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    FILE_BYTES_MAX = 4 * KIB
};

static char folder[] = "/tmp/enq-log-XXXXXX";
static Log *journal;

static void start(void) {
    cr_assert(mkdtemp(folder) && chdir(folder) == 0);
    journal = log_open(&(LogSettings){LOG_INFO_LEVEL, ".", {"role", "role", "io"}, FILE_BYTES_MAX});
    cr_assert_not_null(journal);
}

static void finish(void) {
    cr_assert(log_flush(journal));
    log_close(journal);
    unlink("role");
    unlink("role.old");
    unlink("io");
    rmdir(folder);
}

TestSuite(log, .timeout = 60, .init = start, .fini = finish);

static const char *content_of(const char *name) {
    static char text[4 * FILE_BYTES_MAX];
    while (!log_flush(journal))
        continue;
    FILE *file = fopen(name, "r");
    cr_assert_not_null(file);
    text[fread(text, 1, sizeof text - 1, file)] = '\0';
    fclose(file);
    return text;
}

Test(log, a_line_has_a_time_and_a_level_and_stays_one_line) {
    log_line(journal, LOG_TOPIC_ROLE, LOG_DEBUG_LEVEL, "below the level");
    log_line(journal, LOG_TOPIC_LOCKS, LOG_WARNING_LEVEL, "a\nb\x1b[2J");
    const char *text = content_of("role");
    cr_assert_eq(text[strlen("2026-01-01")], 'T');
    cr_assert_str_eq(text + strlen("2026-01-01T00:00:00.000"), "Z warning a\\u000ab\\u001b[2J\n");
    cr_assert_str_empty(content_of("io"));
}

Test(log, a_file_stays_within_its_size) {
    for (int count = 0; count < 500; count++) {
        log_line(journal, LOG_TOPIC_ROLE, LOG_INFO_LEVEL, "a line like many others");
        cr_assert_leq(strlen(content_of("role")), FILE_BYTES_MAX);
    }
    cr_assert_gt(strlen(content_of("role.old")), FILE_BYTES_MAX / 2);
}

Test(log, a_flood_about_clients_is_counted_and_spares_other_lines) {
    for (int count = 0; count < 10000; count++)
        log_line(journal, LOG_TOPIC_CLIENTS, LOG_WARNING_LEVEL, "bad");
    log_line(journal, LOG_TOPIC_ROLE, LOG_INFO_LEVEL, "now serving");
    cr_assert(strstr(content_of("io"), "lines about clients came too fast"));
    cr_assert_neq(access("io.old", F_OK), 0);
    cr_assert(strstr(content_of("role"), "now serving"));
}

Test(log, a_reader_that_hangs_holds_nobody_up) {
    int ends[2], saved = dup(STDERR_FILENO);
    cr_assert(pipe(ends) == 0 && dup2(ends[1], STDERR_FILENO) >= 0);
    Log *stuck = log_open(&(LogSettings){.level = LOG_INFO_LEVEL});
    for (int count = 0; count < LOG_QUEUE_BYTES_MAX / 32; count++)
        log_line(stuck, LOG_TOPIC_ROLE, LOG_INFO_LEVEL, "a line that nobody reads");
    bool was_flushed = log_flush(stuck);
    signal(SIGPIPE, SIG_IGN);
    close(ends[0]);
    while (!log_flush(stuck))
        continue;
    log_close(stuck);
    dup2(saved, STDERR_FILENO);
    cr_assert_not(was_flushed);
}
