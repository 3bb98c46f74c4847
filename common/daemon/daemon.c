#include "common/base/memory.h"
#include "common/daemon/internal.h"
#include "common/files/disk_posix.h"
#include "common/net/address.h"

#include <errno.h>
#include <malloc.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <systemd/sd-daemon.h>
#include <unistd.h>

static void begin_pass(void *context, Instant now) {
    const LoopOwner *core = &((Daemon *)context)->core.passes;
    core->begin_pass(core->context, now);
}

static uint64_t end_pass(void *context) {
    Daemon *daemon = context;
    uint64_t due_us = daemon->core.passes.end_pass(daemon->core.passes.context);
    if (!daemon->is_stopping)
        return due_us;
    if (daemon->core.has_stopped(daemon->core.passes.context))
        uv_stop(&daemon->loop.uv);
    // A stop may be waiting for a short queue to drain, which wakes nobody.
    return MIN_OF(due_us, daemon->loop.pass_began_us + US_PER_MS);
}

static void on_stop_signal(uv_signal_t *handle, int number) {
    Daemon *daemon = handle->data;
    if (daemon->is_stopping)
        return;
    daemon->is_stopping = true;
    platform_log(&daemon->platform, LOG_TOPIC_ROLE, LOG_INFO_LEVEL, "stopping on SIG%s",
                 sigabbrev_np(number));
    sd_notify(0, "STOPPING=1");
    loop_enter(&daemon->loop);
    daemon->core.stop(daemon->core.passes.context);
}

static void on_reload_signal(uv_signal_t *handle, int number) {
    (void)number;
    reload_ask(handle->data);
}

static void watch_signals(Daemon *daemon) {
    static const int numbers[SIGNAL_COUNT] = {SIGTERM, SIGINT, SIGHUP};
    signal(SIGPIPE, SIG_IGN);
    for (size_t index = 0; index < SIGNAL_COUNT; index++) {
        uv_signal_t *handle = &daemon->signals[index];
        uv_signal_init(&daemon->loop.uv, handle);
        handle->data = daemon;
        uv_signal_start(handle, numbers[index] == SIGHUP ? on_reload_signal : on_stop_signal,
                        numbers[index]);
    }
}

static void open_log(Daemon *daemon) {
    const Config *config = daemon->config;
    LogSettings settings = {config->log_level, config->log_dir, {0}, LOG_FILE_BYTES_MAX};
    memcpy(settings.files, daemon->kind->log_files, sizeof settings.files);
    if (config->log_dir)
        make_directory(daemon, "enq/log_dir", config->log_dir);
    daemon->log = log_open(&settings);
    if (!daemon->log)
        daemon_exit(daemon, EXIT_BAD_SETTING, "enq/log_dir: cannot write in %s: %s",
                    config->log_dir, strerror(errno));
}

static void log_start(Daemon *daemon) {
    Platform *platform = &daemon->platform;
    platform_log(platform, LOG_TOPIC_ROLE, LOG_INFO_LEVEL, "%s %s starts as process %d in %s",
                 daemon->kind->name, ENQ_VERSION, getpid(), daemon->config->state_dir);
    if (daemon->config->security == SECURITY_NONE)
        platform_log(platform, LOG_TOPIC_ROLE, LOG_WARNING_LEVEL,
                     "enq/security is none: nothing is encrypted, and everyone is an operator");
}

void daemon_open(Daemon *daemon) {
    // Otherwise malloc puts off merging small freed blocks, and then merges millions in one call.
    // For the same reason nothing calls malloc_trim, which locks the heap while it walks all of it.
    mallopt(M_MXFAST, 0);
    umask(S_IRWXG | S_IRWXO);
    loop_init(&daemon->loop, (LoopOwner){begin_pass, end_pass, daemon});
    watch_signals(daemon);
    claim_state_dir(daemon);
    open_log(daemon);
    daemon->files = (Files){&daemon->platform, disk_posix_new(&daemon->loop.uv)};
    log_start(daemon);
    audit_open(daemon);
    reload_open(daemon);
}

int daemon_listen_locally(Daemon *daemon, int directory, const char *name) {
    unlinkat(directory, name, 0); // A crash leaves it behind.
    struct sockaddr_un address = address_in_directory(directory, name);
    int socket = socket_listen((struct sockaddr *)&address, sizeof address);
    if (socket < 0 || fchmodat(directory, name, S_IRUSR | S_IWUSR, 0))
        platform_fail(&daemon->platform, "cannot listen on %s/%s: %s", daemon->config->state_dir,
                      name, strerror(errno));
    return socket;
}

void daemon_run(Daemon *daemon, DaemonCore core) {
    daemon->core = core;
    sd_notify(0, "READY=1");
    loop_run(&daemon->loop);
}

int daemon_close(Daemon *daemon) {
    for (size_t index = 0; index < SIGNAL_COUNT; index++)
        uv_close((uv_handle_t *)&daemon->signals[index], NULL);
    reload_close(daemon);
    signal(SIGHUP, SIG_IGN);
    signal(SIGTERM, SIG_IGN);
    bool is_audited = audit_close(daemon);
    platform_log(&daemon->platform, LOG_TOPIC_ROLE, LOG_INFO_LEVEL, "stopped");
    // Everything is saved. A disk or a reader of the log that hangs must not hold the exit.
    if (!log_flush(daemon->log) || !is_audited || !loop_close(&daemon->loop))
        _exit(EXIT_SUCCESS);
    disk_posix_free(daemon->files.disk);
    log_close(daemon->log);
    tls_context_free(daemon->tls);
    config_free(daemon->config);
    return EXIT_SUCCESS;
}
