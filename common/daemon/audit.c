#include "common/daemon/internal.h"

#include <inttypes.h>
#include <linux/limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    MINUTE_MS = 60000
};

LocalUser local_user_of(int socket) {
    LocalUser user = {"", ""};
    struct ucred other;
    if (getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &other, &(socklen_t){sizeof other}) == 0) {
        snprintf(user.name, sizeof user.name, "uid %u", other.uid);
        snprintf(user.address, sizeof user.address, "process %d", other.pid);
    }
    return user;
}

AuditEntry audit_entry_of(const LocalUser *user, const char *action, const char *result) {
    return (AuditEntry){bytes_of_string(user->name), user->address, "local", action,
                        .result = result};
}

void audit_write(Platform *platform, const AuditEntry *entry) {
    Audit *audit = &OWNER_OF(platform, Daemon, platform)->audit;
    bool is_bulk = entry->is_bulk || !audit_rations_take(audit->rations, entry);
    audit_file_add(is_bulk ? audit->bulk : audit->main, entry);
}

static void write_summary(void *audit, const AuditEntry *summary) {
    audit_file_add(((Audit *)audit)->main, summary);
}

// A start that follows no stop shows that the last lines before it may be missing.
static void write_milestone(Daemon *daemon, const char *action) {
    AuditEntry entry = {.action = action, .result = "ok"};
    audit_number(&entry, "process", (uint64_t)getpid());
    audit_file_add(daemon->audit.main, &entry);
}

static void log_loss(Daemon *daemon, uint64_t lines) {
    if (lines > 0)
        platform_log(&daemon->platform, LOG_TOPIC_ROLE, LOG_ERROR_LEVEL,
                     "%" PRIu64 " lines of the audit log are lost", lines);
}

static void check_files(uv_timer_t *timer) {
    Daemon *daemon = OWNER_OF(timer, Daemon, audit.timer);
    Audit *audit = &daemon->audit;
    Upkeep *upkeep = &daemon->upkeep;
    char problem[REASON_BYTES] = "";
    uint64_t lost = audit_file_check(audit->main, problem);
    lost += audit_file_check(audit->bulk, problem);
    if (strcmp(problem, upkeep->audit_problem) != 0)
        platform_log(&daemon->platform, LOG_TOPIC_ROLE, *problem ? LOG_ERROR_LEVEL : LOG_INFO_LEVEL,
                     "the audit log: %s", *problem ? problem : "it is written again");
    memcpy(upkeep->audit_problem, problem, sizeof problem);
    log_loss(daemon, lost - upkeep->audit_lines_lost);
    upkeep->audit_lines_lost = lost;
    if (uv_now(timer->loop) - audit->renewed_ms >= MINUTE_MS) {
        audit->renewed_ms = uv_now(timer->loop);
        audit_rations_renew(audit->rations, write_summary, audit);
    }
}

static AuditFile *open_file(const Daemon *daemon, const char *suffix, bool syncs) {
    const Config *config = daemon->config;
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/%s-audit%s.log",
             config->log_dir ? config->log_dir : config->state_dir, daemon->kind->name, suffix);
    return audit_file_open(
        (AuditFileSettings){path, AUDIT_FILE_BYTES_MAX, AUDIT_QUEUE_BYTES_MAX, syncs});
}

void audit_open(Daemon *daemon) {
    Audit *audit = &daemon->audit;
    audit->main = open_file(daemon, "", true);
    audit->bulk = open_file(daemon, "-bulk", false);
    audit->rations = allocate_zeroed(sizeof *audit->rations);
    audit->renewed_ms = uv_now(&daemon->loop.uv);
    uv_timer_init(&daemon->loop.uv, &audit->timer);
    uv_timer_start(&audit->timer, check_files, FILE_CHECK_INTERVAL_MS, FILE_CHECK_INTERVAL_MS);
    write_milestone(daemon, "start");
}

bool audit_close(Daemon *daemon) {
    Audit *audit = &daemon->audit;
    uv_close((uv_handle_t *)&audit->timer, NULL);
    audit_rations_renew(audit->rations, write_summary, audit);
    free(audit->rations);
    write_milestone(daemon, "stop");
    uint64_t lost = audit_file_close(audit->main) + audit_file_close(audit->bulk);
    log_loss(daemon, lost);
    return lost == 0;
}
