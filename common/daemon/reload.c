#include "common/base/memory.h"
#include "common/base/text.h"
#include "common/daemon/internal.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>

// What one job has to say, to the log and to those who asked for it.
typedef struct {
    Daemon *daemon;
    Buffer text;
    bool has_failed;
    char changed[REASON_BYTES];
} Report;

__attribute__((format(printf, 3, 4))) static void say(Report *report, LogLevel level,
                                                      const char *format, ...) {
    char line[2 * REASON_BYTES];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(line, sizeof line, format, arguments);
    va_end(arguments);
    log_line(report->daemon->log, LOG_TOPIC_ROLE, level, line);
    text_append_printable(&report->text, bytes_of_string(line));
    buffer_append(&report->text, "\n", 1);
    report->has_failed |= level == LOG_ERROR_LEVEL;
}

// ---- Certificates ----

static void warn_of_expiry(Report *report) {
    Reload *reload = &report->daemon->reload;
    const Expiry *expiry = &report->daemon->upkeep.own;
    int64_t left_s = expiry->at_s - wall_s();
    if (!expires_soon(expiry->at_s, wall_s()) || wall_s() < reload->warned_at_s + DAY_S)
        return;
    reload->warned_at_s = wall_s();
    if (left_s > 0)
        say(report, LOG_WARNING_LEVEL, "%s expires in %" PRId64 " days", expiry->whose,
            left_s / DAY_S);
    else
        say(report, LOG_WARNING_LEVEL, "%s has expired", expiry->whose);
}

static void note_certificates(Report *report) {
    Reload *reload = &report->daemon->reload;
    Upkeep *upkeep = &report->daemon->upkeep;
    TlsSummary summary = tls_context_summary(report->daemon->tls);
    upkeep->own = summary.expiry;
    upkeep->trust_digest = summary.trust_digest;
    upkeep->revoked = summary.revoked;
    if (reload->tls_generation != 0 && summary.generation != reload->tls_generation) {
        reload->warned_at_s = 0;
        say(report, LOG_INFO_LEVEL,
            "took new certificate files: valid for %" PRId64 " days, %" PRIu64 " revoked",
            (summary.expiry.at_s - wall_s()) / DAY_S, summary.revoked);
        AuditEntry entry = {.action = "certificates", .result = "ok"};
        audit_number(&entry, "expiry_s", (uint64_t)summary.expiry.at_s);
        audit_number(&entry, "revoked", summary.revoked);
        platform_audit(&report->daemon->platform, &entry);
    }
    reload->tls_generation = summary.generation;
    warn_of_expiry(report);
}

// A copy that is under way is no news, so a problem counts once it is seen twice.
static void note_tls_problem(Report *report) {
    Reload *reload = &report->daemon->reload;
    char *told = report->daemon->upkeep.certificate_problem;
    reload->tls_failures = *reload->tls_problem ? reload->tls_failures + 1 : 0;
    if (reload->tls_failures == 1 && !reload->reads_profile)
        return;
    if (*reload->tls_problem && (reload->reads_profile || strcmp(told, reload->tls_problem) != 0))
        say(report, LOG_ERROR_LEVEL, "keeps the certificates that it has: %s", reload->tls_problem);
    snprintf(told, REASON_BYTES, "%s", reload->tls_problem);
}

// ---- The profile ----

// Returns the first error, or NULL.
static const char *tell_problems(Report *report, const Profile *profile) {
    const char *first = NULL;
    for (const Problem *problem = profile->problems; problem; problem = problem->next) {
        say(report, problem->is_error ? LOG_ERROR_LEVEL : LOG_WARNING_LEVEL, "%s",
            problem->message);
        first = first || !problem->is_error ? first : problem->message;
    }
    return first;
}

static void take_profile(Report *report, Config *read) {
    Daemon *daemon = report->daemon;
    Reload *reload = &daemon->reload;
    Upkeep *upkeep = &daemon->upkeep;
    const Config *before = reload->latest ? reload->latest : daemon->config;
    if (read->profile.empty_files > before->profile.empty_files)
        profile_complain(&read->profile, NULL, true,
                         "a profile is empty, as in the middle of a copy; if that is meant, put a "
                         "comment in it");
    const char *error = tell_problems(report, &read->profile);
    snprintf(upkeep->profile_problem, REASON_BYTES, "%s", error ? error : "");
    if (error) {
        say(report, LOG_ERROR_LEVEL, "the profile was not reloaded, and no setting has changed");
        config_free(read);
        return;
    }
    char *changed = report->changed;
    Program program = daemon->kind->program;
    config_list_changes(before, read, program, true, changed, sizeof report->changed);
    config_list_changes(daemon->config, read, program, false, upkeep->needs_restart, REASON_BYTES);
    log_set_level(daemon->log, MIN_OF(before->log_level, read->log_level));
    say(report, LOG_INFO_LEVEL, "reloaded the profile: %s", *changed ? changed : "nothing changed");
    if (*upkeep->needs_restart)
        say(report, LOG_WARNING_LEVEL, "only a restart changes %s", upkeep->needs_restart);
    log_set_level(daemon->log, read->log_level);
    daemon->longest_lease_ms = MAX_OF(daemon->longest_lease_ms, read->max_lease_ms);
    daemon->core.reconfigure(daemon->core.passes.context, read);
    config_free(reload->latest);
    reload->latest = read;
}

// ---- The job ----

// A signal does not say who sent it.
static void audit_reload(const Report *report) {
    const ReloadCallers *callers = &report->daemon->reload.callers;
    for (size_t index = 0; index < MAX_OF(callers->count, 1); index++) {
        LocalUser user =
            callers->count ? local_user_of(callers->sockets[index]) : (LocalUser){.name = "SIGHUP"};
        AuditEntry entry = audit_entry_of(&user, "reload", report->has_failed ? "refused" : "ok");
        audit_text(&entry, "changed", bytes_of_string(report->changed));
        const Upkeep *upkeep = &report->daemon->upkeep;
        audit_text(&entry, "message",
                   bytes_of_string(*upkeep->profile_problem ? upkeep->profile_problem
                                                            : upkeep->certificate_problem));
        platform_audit(&report->daemon->platform, &entry);
    }
}

static void answer(ReloadCallers *callers, const Report *report) {
    char verdict = report->has_failed ? RELOAD_FAILED : RELOAD_DONE;
    struct iovec parts[] = {{&verdict, 1}, {report->text.data, report->text.len}};
    for (size_t index = 0; index < callers->count; index++) {
        sendmsg(callers->sockets[index], &(struct msghdr){.msg_iov = parts, .msg_iovlen = 2},
                MSG_NOSIGNAL);
        close(callers->sockets[index]);
    }
    callers->count = 0;
}

static void read_files(uv_work_t *job) {
    Daemon *daemon = OWNER_OF(job, Daemon, reload.job);
    Reload *reload = &daemon->reload;
    if (reload->reads_profile)
        reload->read =
            config_load(daemon->kind->program, daemon->arguments, daemon->argument_count);
    if (!daemon->tls || tls_context_refresh(daemon->tls, reload->tls_problem))
        reload->tls_problem[0] = '\0';
}

static void start_job(Daemon *daemon);

static void finish_job(uv_work_t *job, int status) {
    (void)status;
    Daemon *daemon = OWNER_OF(job, Daemon, reload.job);
    Reload *reload = &daemon->reload;
    reload->is_running = false;
    if (reload->is_closing) {
        config_free(reload->read);
        return;
    }
    loop_enter(&daemon->loop);
    loop_wake(&daemon->loop);
    Report report = {.daemon = daemon};
    if (reload->read)
        take_profile(&report, reload->read);
    reload->read = NULL;
    if (daemon->tls) {
        note_tls_problem(&report);
        note_certificates(&report);
    }
    if (reload->reads_profile)
        audit_reload(&report);
    answer(&reload->callers, &report);
    buffer_free(&report.text);
    if (reload->is_wanted)
        start_job(daemon);
}

static void start_job(Daemon *daemon) {
    Reload *reload = &daemon->reload;
    if (reload->is_running)
        return;
    reload->is_running = true;
    reload->reads_profile = reload->is_wanted;
    reload->callers = reload->next_callers;
    reload->is_wanted = false;
    reload->next_callers.count = 0;
    REQUIRE(uv_queue_work(&daemon->loop.uv, &reload->job, read_files, finish_job) == 0);
}

void reload_ask(Daemon *daemon) {
    daemon->reload.is_wanted = true;
    start_job(daemon);
}

static bool on_accepted(void *context, int socket) {
    Daemon *daemon = context;
    ReloadCallers *callers = &daemon->reload.next_callers;
    if (callers->count == RELOAD_CALLERS_MAX) {
        close(socket);
        return true;
    }
    callers->sockets[callers->count++] = socket;
    reload_ask(daemon);
    return true;
}

static void on_tick(uv_timer_t *timer) {
    Daemon *daemon = OWNER_OF(timer, Daemon, reload.timer);
    if (daemon->core.first_client_expiry)
        daemon->upkeep.connected = daemon->core.first_client_expiry(daemon->core.passes.context);
    space_check_start(&daemon->reload.space, &daemon->loop.uv, daemon->config,
                      daemon->kind->program, daemon->upkeep.space_problem);
    start_job(daemon);
}

void reload_open(Daemon *daemon) {
    Reload *reload = &daemon->reload;
    reload->directory = open(daemon->config->state_dir, O_PATH | O_CLOEXEC);
    listener_start(&reload->listener, &daemon->loop,
                   daemon_listen_locally(daemon, reload->directory, RELOAD_SOCKET_NAME),
                   on_accepted, daemon);
    uv_timer_init(&daemon->loop.uv, &reload->timer);
    uv_timer_start(&reload->timer, on_tick, CERTIFICATE_CHECK_INTERVAL_MS,
                   CERTIFICATE_CHECK_INTERVAL_MS);
    Report report = {.daemon = daemon};
    if (daemon->tls)
        note_certificates(&report);
    buffer_free(&report.text);
}

void reload_close(Daemon *daemon) {
    Reload *reload = &daemon->reload;
    reload->is_closing = true;
    unlinkat(reload->directory, RELOAD_SOCKET_NAME, 0);
    close(reload->directory);
    listener_close(&reload->listener);
    uv_close((uv_handle_t *)&reload->timer, NULL);
    config_free(reload->latest);
}
