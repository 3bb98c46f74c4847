#include "deploy/enqctl/run/guardian.h"

#include "common/base/memory.h"
#include "deploy/enqctl/run/backstop.h"
#include "deploy/enqctl/run/descendants.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    SIGNALLED = 128
};

// From enqctl. The first one starts the command.
typedef struct {
    Deadlines deadlines;
    uint64_t token;
    int64_t signal_number;
} Order;

typedef struct {
    int channel, child_signals;
    Backstop *backstop;
    Deadlines deadlines;
    pid_t command;
    bool was_asked_to_end;
} Watch;

// Returns 0, or why the command cannot run.
static int start_command(Watch *watch, char **program, uint64_t token, const sigset_t *mask) {
    int failure[2];
    if (pipe2(failure, O_CLOEXEC) != 0)
        return errno;
    pid_t guardian = getpid();
    watch->command = fork();
    if (watch->command == 0) {
        char text[24];
        snprintf(text, sizeof text, "%" PRIu64, token);
        setenv("ENQ_TOKEN", text, 1);
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        sigprocmask(SIG_SETMASK, mask, NULL);
        if (getppid() == guardian)
            execvp(program[0], program);
        _exit(write(failure[1], &errno, sizeof errno) < 0);
    }
    int error = watch->command < 0 ? errno : 0;
    close(failure[1]);
    if (read(failure[0], &error, sizeof error) > 0)
        waitpid(watch->command, NULL, 0);
    close(failure[0]);
    return error;
}

// Reaps orphans too. True once the command has ended.
static bool reap(const Watch *watch, int *status) {
    struct signalfd_siginfo event;
    if (read(watch->child_signals, &event, sizeof event) < 0)
        return false;
    for (pid_t pid; (pid = waitpid(-1, status, WNOHANG)) > 0;)
        if (pid == watch->command)
            return true;
    return false;
}

// False once enqctl has hung up.
static bool take_order(Watch *watch, Order *order) {
    if (read(watch->channel, order, sizeof *order) != sizeof *order)
        return false;
    watch->deadlines = order->deadlines;
    backstop_set_deadline(watch->backstop, backstop_deadline_us(order->deadlines));
    int number = (int)order->signal_number;
    if (number && watch->command > 0)
        kill(watch->command, number);
    watch->was_asked_to_end |= number && number != SIGUSR1 && number != SIGUSR2;
    return true;
}

// Whoever comes late gives less grace.
static void stop_in_time(Deadlines deadlines) {
    uint64_t grace_end_us = since_boot_us() + deadlines.grace_ms * US_PER_MS;
    stop_descendants(MIN_OF(grace_end_us, kill_deadline_us(deadlines)));
}

static int ms_until(uint64_t deadline_us) {
    uint64_t now_us = since_boot_us();
    return now_us < deadline_us ? (int)((deadline_us - now_us) / US_PER_MS) + 1 : 0;
}

static Ending watch_over(Watch *watch) {
    struct pollfd sources[] = {{watch->child_signals, POLLIN, 0}, {watch->channel, POLLIN, 0}};
    while (poll(sources, 2, ms_until(term_deadline_us(watch->deadlines))) != 0) {
        int status = 0;
        if (sources[0].revents && reap(watch, &status)) {
            // A command that was cut short has not seen to its children.
            if (watch->was_asked_to_end || WIFSIGNALED(status))
                stop_in_time(watch->deadlines);
            return (Ending){COMMAND_ENDED, .exit_code = WIFSIGNALED(status)
                                                            ? SIGNALLED + WTERMSIG(status)
                                                            : WEXITSTATUS(status)};
        }
        if (sources[1].revents ? !take_order(watch, &(Order){0})
                               : ms_until(term_deadline_us(watch->deadlines)) == 0)
            break;
    }
    stop_in_time(watch->deadlines);
    return (Ending){.fate = COMMAND_STOPPED};
}

static Ending guard(int channel, Backstop *backstop, char **program) {
    sigset_t all, original, child_signal;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, &original);
    sigemptyset(&child_signal);
    sigaddset(&child_signal, SIGCHLD);
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    Watch watch = {channel, signalfd(-1, &child_signal, SFD_CLOEXEC), .backstop = backstop};
    if (watch.child_signals < 0 || !backstop_arm(backstop))
        return (Ending){COMMAND_CANNOT_RUN, .error = errno};
    Order order;
    Ending ending = {.fate = COMMAND_NOT_STARTED};
    if (take_order(&watch, &order) && ms_until(term_deadline_us(watch.deadlines)) > 0) {
        int error = start_command(&watch, program, order.token, &original);
        ending = error ? (Ending){COMMAND_CANNOT_RUN, .error = error} : watch_over(&watch);
    }
    backstop_disarm(backstop);
    return ending;
}

static _Noreturn void report(int channel, Ending ending) {
    send(channel, &ending, sizeof ending, MSG_NOSIGNAL);
    // Unread orders would turn the close into a reset, which could hide the report.
    shutdown(channel, SHUT_RDWR);
    for (Order unread; read(channel, &unread, sizeof unread) > 0;)
        continue;
    _exit(0);
}

bool guardian_open(Guardian *guardian, char **program) {
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0)
        return false;
    signal(SIGCHLD, SIG_DFL);
    Backstop backstop;
    backstop_prepare(&backstop);
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    *guardian = (Guardian){.pid = fork(), .channel = ends[0]};
    if (guardian->pid == 0) {
        close(ends[0]);
        report(ends[1], guard(ends[1], &backstop, program));
    }
    close(ends[1]);
    backstop_leave_to_guardian(&backstop);
    return guardian->pid > 0;
}

static void send_order(const Guardian *guardian, Order order) {
    send(guardian->channel, &order, sizeof order, MSG_NOSIGNAL | MSG_DONTWAIT);
}

void guardian_launch(Guardian *guardian, uint64_t token, Deadlines deadlines) {
    send_order(guardian, (Order){deadlines, .token = token});
}

void guardian_update(Guardian *guardian, Deadlines deadlines, int signal_number) {
    send_order(guardian, (Order){deadlines, .signal_number = signal_number});
}

bool guardian_has_ended(const Guardian *guardian) {
    return poll(&(struct pollfd){guardian->channel, POLLIN, 0}, 1, 0) > 0;
}

Ending guardian_close(Guardian *guardian) {
    shutdown(guardian->channel, SHUT_WR);
    kill(guardian->pid, SIGCONT);
    while (waitpid(guardian->pid, NULL, 0) < 0 && errno == EINTR)
        continue;
    Ending ending;
    if (recv(guardian->channel, &ending, sizeof ending, MSG_DONTWAIT) != sizeof ending) {
        ending = (Ending){.fate = GUARDIAN_KILLED};
        stop_descendants(0);
    }
    close(guardian->channel);
    return ending;
}
