// `enqserver --reload`: has the running daemon reload, and reports what came of it. A signal would
// bring no answer.
#include "common/daemon/internal.h"
#include "common/net/address.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static FILE *call_daemon(const char *state_dir) {
    int directory = open(state_dir, O_PATH | O_CLOEXEC);
    if (directory < 0)
        return NULL;
    struct sockaddr_un address = address_in_directory(directory, RELOAD_SOCKET_NAME);
    struct timeval patience = {.tv_sec = RELOAD_WAIT_S_MAX};
    int call = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (call < 0 || setsockopt(call, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience) != 0 ||
        setsockopt(call, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof patience) != 0 ||
        connect(call, (struct sockaddr *)&address, sizeof address) != 0)
        return NULL;
    return fdopen(call, "r");
}

// The daemon is called even if the profile is bad, so that its status shows that.
void reload_command(const Daemon *daemon) {
    const Config *config = daemon->config;
    FILE *answer = call_daemon(config->state_dir);
    int error = errno;
    if (!answer && !config_report(config, daemon->kind->name))
        _exit(EXIT_BAD_SETTING);
    if (!answer)
        daemon_exit(daemon, EXIT_FAILURE,
                    "cannot reach a daemon with the state directory %s: %s (only a restart "
                    "changes that directory)",
                    config->state_dir, strerror(error));
    int verdict = fgetc(answer);
    if (verdict == EOF)
        daemon_exit(daemon, EXIT_FAILURE, "the daemon did not answer; its log says if it reloaded");
    char *line = NULL;
    for (size_t capacity = 0; getline(&line, &capacity, answer) > 0;)
        fprintf(stderr, "%s: %s", daemon->kind->name, line);
    _exit(verdict == RELOAD_DONE ? EXIT_SUCCESS : EXIT_BAD_SETTING);
}
