#include "enqserver/arbiter/cib_admin.h"

#include "common/base/clock.h"
#include "common/base/limits.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/pidfd.h>
#include <sys/wait.h>
#include <unistd.h>
#include <uv.h>

enum {
    CRM_EX_USAGE = 64,
    CRM_EX_NOSUCH = 105,
};

bool cib_fail(CibProblem *problem, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(problem->text, sizeof problem->text, format, arguments);
    va_end(arguments);
    return false;
}

// Not uv_spawn: its fork would copy the page tables of the whole lock table.
static int spawn(CibCommand *command, const char *const *arguments) {
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, command->output, STDOUT_FILENO);
    posix_spawn_file_actions_adddup2(&actions, command->errors, STDERR_FILENO);
    int error =
        posix_spawnp(&command->pid, arguments[0], &actions, NULL, (char **)arguments, environ);
    posix_spawn_file_actions_destroy(&actions);
    return error;
}

CibCommand cib_command_start(const char *const *arguments, uint32_t timeout_ms) {
    CibCommand command = {.deadline_ms = steady_ms() + timeout_ms};
    command.output = memfd_create("cibadmin-output", MFD_CLOEXEC);
    command.errors = memfd_create("cibadmin-errors", MFD_CLOEXEC);
    command.start_error =
        command.output < 0 || command.errors < 0 ? errno : spawn(&command, arguments);
    return command;
}

// Returns the wait status. A command that is late dies of SIGKILL.
static int await_exit(const CibCommand *command) {
    struct pollfd ended = {.fd = pidfd_open(command->pid, 0), .events = POLLIN};
    for (uint64_t now = steady_ms(); now < command->deadline_ms; now = steady_ms())
        if (poll(&ended, 1, (int)(command->deadline_ms - now)) > 0)
            break;
    close(ended.fd);
    kill(command->pid, SIGKILL);
    int status = 0;
    while (waitpid(command->pid, &status, 0) < 0 && errno == EINTR) {
    }
    return status;
}

static CibOutcome collect(const CibCommand *command, Buffer *output, CibProblem *problem) {
    if (command->start_error) {
        cib_fail(problem, "cannot run cibadmin: %s", strerror(command->start_error));
        return CIB_FAILED;
    }
    int status = await_exit(command);
    if (status == 0) {
        ssize_t len = pread(command->output, buffer_reserve(output, CIB_ANSWER_BYTES_MAX),
                            CIB_ANSWER_BYTES_MAX, 0);
        output->len += len > 0 ? (size_t)len : 0;
        return CIB_DONE;
    }
    if (WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL) {
        cib_fail(problem, "the CIB does not answer");
        return CIB_SILENT;
    }
    char said[256] = {0};
    ssize_t len = pread(command->errors, said, sizeof said - 1, 0);
    int code = WIFEXITED(status) ? WEXITSTATUS(status) : -1;
    cib_fail(problem, "%scibadmin: %.*s",
             code == CRM_EX_USAGE ? "this version of Pacemaker needs a newer enq: " : "",
             (int)strcspn(said, "\n"), len > 0 ? said : "");
    return code == CRM_EX_NOSUCH ? CIB_NO_MATCH : CIB_FAILED;
}

CibOutcome cib_command_finish(CibCommand command, Buffer *output, CibProblem *problem) {
    CibOutcome outcome = collect(&command, output, problem);
    close(command.output);
    close(command.errors);
    return outcome;
}
