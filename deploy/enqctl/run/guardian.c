#include "deploy/enqctl/run/guardian.h"

#include "deploy/enqctl/frame/process.h"

#include <dirent.h>
#include <errno.h>
#include <inttypes.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    REAP_EVERY_MS = 2,
    ANCESTORS_MAX = 1024,
    CANNOT_EXECUTE = 126,
    NOT_FOUND = 127,
    SIGNALLED = 128,
};

static pid_t parent_of(pid_t pid) {
    char text[256];
    snprintf(text, sizeof text, "/proc/%d/stat", pid);
    FILE *file = fopen(text, "re");
    if (!file)
        return 0;
    text[fread(text, 1, sizeof text - 1, file)] = 0;
    fclose(file);
    const char *name_end = strrchr(text, ')'); // "PID (NAME) STATE PARENT ..."
    return name_end && strlen(name_end) > 3 ? (pid_t)strtol(name_end + 3, NULL, 10) : 0;
}

static bool is_descendant(pid_t pid) {
    for (int step = 0; pid > 1 && step < ANCESTORS_MAX; step++)
        if ((pid = parent_of(pid)) == getpid())
            return true;
    return false;
}

// A process group would not do: the command keeps the terminal's, and its children may leave it.
static void signal_descendants(int number) {
    DIR *processes = opendir("/proc");
    if (!processes)
        return;
    for (const struct dirent *entry; (entry = readdir(processes));) {
        pid_t pid = (pid_t)strtol(entry->d_name, NULL, 10);
        if (is_descendant(pid))
            kill(pid, number);
    }
    closedir(processes);
}

static bool has_children(void) {
    pid_t reaped;
    while ((reaped = waitpid(-1, NULL, WNOHANG)) > 0)
        continue;
    return reaped == 0;
}

// The caller is a subreaper, so once it has no child, it has no descendant.
static void stop_descendants(uint32_t grace_ms) {
    if (!has_children())
        return;
    uint64_t deadline_us = steady_us() + grace_ms * US_PER_MS;
    signal_descendants(SIGTERM);
    while (has_children()) {
        if (steady_us() >= deadline_us)
            signal_descendants(SIGKILL);
        sleep_ms(REAP_EVERY_MS);
    }
}

static pid_t start_program(char **program, uint64_t token, const sigset_t *mask) {
    pid_t pid = fork();
    if (pid != 0)
        return pid;
    char text[24];
    snprintf(text, sizeof text, "%" PRIu64, token);
    setenv("ENQ_TOKEN", text, 1);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    sigprocmask(SIG_SETMASK, mask, NULL);
    execvp(program[0], program);
    int cause = errno;
    fprintf(stderr, "enqctl: cannot run the command: %s\n", strerror(cause));
    _exit(cause == ENOENT ? NOT_FOUND : CANNOT_EXECUTE);
}

// Reaps orphans too. True once `command` has ended.
static bool reap(int child_signals, pid_t command, int *status) {
    struct signalfd_siginfo event;
    if (read(child_signals, &event, sizeof event) < 0)
        return false;
    for (pid_t pid; (pid = waitpid(-1, status, WNOHANG)) > 0;)
        if (pid == command)
            return true;
    return false;
}

static Ending watch_over(pid_t command, int channel, Orders orders) {
    sigset_t child_signal;
    sigemptyset(&child_signal);
    sigaddset(&child_signal, SIGCHLD);
    struct pollfd sources[] = {{signalfd(-1, &child_signal, 0), POLLIN, 0}, {channel, POLLIN, 0}};
    uint64_t deadline_us = steady_us() + orders.silence_ms * US_PER_MS;
    bool was_signalled = false;
    for (uint64_t now_us; (now_us = steady_us()) < deadline_us;) {
        poll(sources, 2, (int)((deadline_us - now_us) / US_PER_MS) + 1);
        int status = 0;
        if (sources[0].revents && reap(sources[0].fd, command, &status)) {
            // A command that was cut short has not seen to its children.
            if (was_signalled || WIFSIGNALED(status))
                stop_descendants(orders.grace_ms);
            return (Ending){.exit_code = WIFSIGNALED(status) ? SIGNALLED + WTERMSIG(status)
                                                             : WEXITSTATUS(status)};
        }
        uint8_t number = 0;
        if (!sources[1].revents)
            continue;
        if (read(channel, &number, 1) != 1)
            break;
        deadline_us = steady_us() + orders.silence_ms * US_PER_MS;
        if (number)
            kill(command, number);
        was_signalled |= number && number != SIGUSR1 && number != SIGUSR2;
    }
    stop_descendants(orders.grace_ms);
    return (Ending){.was_stopped = true};
}

static _Noreturn void be_guardian(int channel, char **program) {
    sigset_t all, original;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, &original);
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    Orders orders;
    if (read(channel, &orders, sizeof orders) != sizeof orders)
        _exit(0);
    pid_t command = start_program(program, orders.token, &original);
    if (command < 0)
        perror("enqctl: cannot start the command");
    Ending ending =
        command < 0 ? (Ending){.exit_code = CANNOT_EXECUTE} : watch_over(command, channel, orders);
    if (!ending.was_stopped)
        send(channel, "", 1, MSG_NOSIGNAL);
    // Unread reassurances would turn the close into a reset, which could hide that byte.
    shutdown(channel, SHUT_RDWR);
    for (char unread[64]; read(channel, unread, sizeof unread) > 0;)
        continue;
    _exit(ending.exit_code);
}

bool guardian_open(Guardian *guardian, char **program) {
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
        return false;
    signal(SIGCHLD, SIG_DFL);
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    *guardian = (Guardian){.pid = fork(), .channel = ends[0]};
    if (guardian->pid == 0) {
        close(ends[0]);
        be_guardian(ends[1], program);
    }
    close(ends[1]);
    return guardian->pid > 0;
}

void guardian_launch(Guardian *guardian, Orders orders) {
    send(guardian->channel, &orders, sizeof orders, MSG_NOSIGNAL);
}

void guardian_reassure(Guardian *guardian, int signal_number) {
    send(guardian->channel, &(uint8_t){(uint8_t)signal_number}, 1, MSG_NOSIGNAL | MSG_DONTWAIT);
}

bool guardian_has_ended(const Guardian *guardian) {
    return poll(&(struct pollfd){guardian->channel, POLLIN, 0}, 1, 0) > 0;
}

Ending guardian_close(Guardian *guardian) {
    shutdown(guardian->channel, SHUT_WR);
    kill(guardian->pid, SIGCONT);
    int status = 0;
    while (waitpid(guardian->pid, &status, 0) < 0 && errno == EINTR)
        continue;
    // The guardian sends one byte if the command ended by itself.
    bool ended_by_itself = read(guardian->channel, &(char){0}, 1) == 1 && WIFEXITED(status);
    close(guardian->channel);
    if (!ended_by_itself)
        stop_descendants(0);
    return (Ending){.exit_code = WEXITSTATUS(status), .was_stopped = !ended_by_itself};
}
