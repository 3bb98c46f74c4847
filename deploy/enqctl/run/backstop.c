#include "deploy/enqctl/run/backstop.h"

#include "common/base/memory.h"
#include "deploy/enqctl/frame/process.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <sys/wait.h>
#include <unistd.h>

// It is a shell, and its text names no program of ours, so that whoever kills every enqctl by name
// leaves it alive. Its input ends with the guardian, and is empty unless that has disarmed it.
// Processes that may stay go back to the cgroup that they came from.
static const char shell_script[] =
    "cd \"$CGROUP\" || exit\n"
    "read -r disarmed\n"
    "[ \"$disarmed\" ] || echo 1 >cgroup.kill\n"
    "for pause in 0.01 0.1 1 10 0; do\n"
    "    while read -r pid; do echo \"$pid\" >../cgroup.procs; done <cgroup.procs\n"
    "    find \"$CGROUP\" -depth -type d -delete && exit\n"
    "    sleep $pause\n"
    "done";

static const char *cgroup2_mount(void) {
    static const char *const mounts[] = {"/sys/fs/cgroup", "/sys/fs/cgroup/unified"};
    struct statfs about;
    for (size_t i = 0; i < ARRAY_COUNT(mounts); i++)
        if (statfs(mounts[i], &about) == 0 && about.f_type == CGROUP2_SUPER_MAGIC)
            return mounts[i];
    return NULL;
}

// Below this process's own, so that the limits and the unit of the caller still apply.
static bool make_cgroup(char path[PATH_MAX]) {
    const char *mount = cgroup2_mount();
    FILE *memberships = mount ? fopen("/proc/self/cgroup", "re") : NULL;
    if (!memberships)
        return false;
    char line[PATH_MAX];
    bool is_found = false;
    while (!is_found && fgets(line, sizeof line, memberships))
        is_found = strncmp(line, "0::", 3) == 0;
    fclose(memberships);
    return is_found &&
           snprintf(path, PATH_MAX, "%s%.*s/enq-run-%d-%08x", mount, (int)strcspn(line + 3, "\n"),
                    line + 3, getpid(), random_number()) < PATH_MAX &&
           mkdir(path, 0755) == 0;
}

// -1 if the cgroup has no such file, or it is not ours to write.
static int open_control(const char *cgroup, const char *name) {
    char path[PATH_MAX + NAME_MAX];
    snprintf(path, sizeof path, "%s/%s", cgroup, name);
    return open(path, O_WRONLY | O_CLOEXEC);
}

static bool can_kill(const char *cgroup) {
    int control = open_control(cgroup, "cgroup.kill"); // Since Linux 5.14.
    return control >= 0 && close(control) == 0;
}

static bool join(const char *cgroup) {
    int control = open_control(cgroup, "cgroup.procs");
    if (control < 0)
        return false;
    bool has_joined = write(control, "0", 1) == 1;
    close(control);
    return has_joined;
}

// It keeps none of our descriptors: cron, for one, waits until a job's output is closed.
static _Noreturn void become_shell(const char *cgroup, int input) {
    char variable[sizeof "CGROUP=" + PATH_MAX];
    snprintf(variable, sizeof variable, "CGROUP=%s", cgroup);
    dup2(input, STDIN_FILENO);
    fcntl(STDIN_FILENO, F_SETFD, 0);
    closefrom(STDOUT_FILENO);
    dup2(open("/dev/null", O_WRONLY), STDERR_FILENO);
    execle("/bin/sh", "sh", "-c", shell_script, NULL,
           (char *[]){variable, "PATH=/usr/bin:/bin", NULL});
    _exit(1);
}

// Returns the other end of the shell's input, or -1.
static int start_shell(const char *cgroup) {
    int ends[2];
    if (access("/bin/sh", X_OK) != 0 || pipe2(ends, O_CLOEXEC) != 0)
        return -1;
    pid_t go_between = fork();
    if (go_between == 0) {
        setsid();
        pid_t shell = fork();
        if (shell == 0)
            become_shell(cgroup, ends[0]);
        _exit(shell < 0);
    }
    close(ends[0]);
    int status = 0;
    if (go_between > 0 && waitpid(go_between, &status, 0) > 0 && status == 0)
        return ends[1];
    close(ends[1]);
    return -1;
}

void backstop_prepare(Backstop *backstop) {
    *backstop = (Backstop){.shell_input = -1, .tripwire = {-1, -1}};
    if (!make_cgroup(backstop->cgroup))
        return;
    if (can_kill(backstop->cgroup))
        backstop->shell_input = start_shell(backstop->cgroup);
    if (backstop->shell_input < 0)
        rmdir(backstop->cgroup);
}

void backstop_leave_to_guardian(Backstop *backstop) {
    if (backstop->shell_input >= 0)
        close(backstop->shell_input);
}

// Only the terminal's foreground process group can read it, and gets the signals of its keys.
static bool has_terminal(void) {
    int terminal = open("/dev/tty", O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    return terminal >= 0 && close(terminal) == 0;
}

// When this process ends, the kernel closes one end first. It tells the owner of the other end,
// which is our new process group, with the signal that we have chosen.
static void set_tripwire(int ends[2]) {
    if (setpgid(0, 0) != 0 || socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
        return;
    for (int i = 0; i < 2; i++) {
        fcntl(ends[i], F_SETOWN, -getpid());
        fcntl(ends[i], F_SETSIG, SIGKILL);
        fcntl(ends[i], F_SETFL, O_ASYNC);
    }
}

bool backstop_arm(Backstop *backstop) {
    bool has_cgroup = backstop->shell_input >= 0 && join(backstop->cgroup);
    if (!has_cgroup && !has_terminal())
        set_tripwire(backstop->tripwire);
    struct sigevent death = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGKILL};
    return timer_create(CLOCK_BOOTTIME, &death, &backstop->timer) == 0;
}

void backstop_set_deadline(Backstop *backstop, uint64_t deadline_us) {
    timer_settime(backstop->timer, TIMER_ABSTIME,
                  &(struct itimerspec){.it_value = timespec_of(deadline_us)}, NULL);
}

void backstop_disarm(Backstop *backstop) {
    timer_delete(backstop->timer);
    if (backstop->shell_input >= 0)
        dprintf(backstop->shell_input, "yes");
    for (int i = 0; i < 2 && backstop->tripwire[i] >= 0; i++)
        fcntl(backstop->tripwire[i], F_SETFL, 0);
}
