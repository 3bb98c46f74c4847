#include "deploy/enqctl/drill/local.h"

#include "common/base/memory.h"
#include "deploy/enqctl/frame/process.h"

#include <arpa/inet.h>
#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <libgen.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    OWN_SETTINGS_MAX = 8,
    NOT_FOUND = 127,
    STOP_US_MAX = 20000000,
};

// Beside enqctl, in its build tree, or else a bare name for PATH.
static char *find_program(Ctl *ctl, const char *name, const char *build_folder) {
    char *self = realpath("/proc/self/exe", NULL);
    const char *folder = self ? dirname(self) : "/usr/bin";
    char *paths[] = {ctl_format(ctl, "%s/%s", folder, name),
                     ctl_format(ctl, "%s/../../%s/%s", folder, build_folder, name)};
    free(self);
    for (size_t i = 0; i < ARRAY_COUNT(paths); i++)
        if (access(paths[i], X_OK) == 0)
            return paths[i];
    return ctl_format(ctl, "%s", name);
}

// The kernel's choice avoids any port that a real server has bound for all addresses.
static bool find_free_ports(const char *host, unsigned ports[2]) {
    int probes[2];
    bool found = true;
    for (size_t i = 0; i < 2; i++) {
        struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr.s_addr = inet_addr(host)};
        probes[i] = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
        found =
            found && bind(probes[i], (struct sockaddr *)&address, sizeof address) == 0 &&
            getsockname(probes[i], (struct sockaddr *)&address, &(socklen_t){sizeof address}) == 0;
        ports[i] = ntohs(address.sin_port);
    }
    close(probes[0]);
    close(probes[1]);
    return found;
}

// The user's settings come first, so that they cannot lead out of the throwaway cluster.
static Daemon make_daemon(LocalCluster *cluster, char *program, const char *name, const char *host,
                          char *const shared[3]) {
    Ctl *ctl = cluster->drill->ctl;
    char **argv =
        arena_allocate(&ctl->arena, (ctl->assignment_count + OWN_SETTINGS_MAX) * sizeof *argv);
    size_t count = 0;
    argv[count++] = program;
    for (size_t i = 0; i < ctl->assignment_count; i++)
        argv[count++] = ctl_format(ctl, "%s", ctl->assignments[i]);
    for (size_t i = 0; i < 3; i++)
        argv[count++] = shared[i];
    argv[count++] = ctl_format(ctl, "enq/replication=tcp");
    argv[count++] = ctl_format(ctl, "enq/state_dir=%s/%s", cluster->folder, name);
    argv[count++] = ctl_format(ctl, "enq/listen=%s", host);
    argv[count] = NULL;
    return (Daemon){.name = name, .argv = argv};
}

void local_open(LocalCluster *cluster, Drill *drill) {
    Ctl *ctl = drill->ctl;
    const char *temporary = getenv("TMPDIR");
    *cluster = (LocalCluster){
        .drill = drill,
        .folder =
            ctl_format(ctl, "%s/enq-drill-XXXXXX", temporary && *temporary ? temporary : "/tmp"),
    };
    uint32_t network = random_number();
    const char *hosts[2];
    for (unsigned i = 0; i < 2; i++)
        hosts[i] = ctl_format(ctl, "127.%u.%u.%u", 200 + network % 50, network >> 24, i + 1);
    unsigned ports[2];
    if (!find_free_ports(hosts[0], ports))
        ctl_fail(ctl, EXIT_UNREACHABLE, "inconclusive", "cannot bind %s: %s", hosts[0],
                 strerror(errno));
    if (!mkdtemp(cluster->folder))
        ctl_fail_usage(ctl, "cannot create %s: %s", cluster->folder, strerror(errno));

    char *shared[] = {ctl_format(ctl, "enq/serverhost=%s,%s", hosts[0], hosts[1]),
                      ctl_format(ctl, "enq/serverport=%u", ports[0]),
                      ctl_format(ctl, "enq/replicatorport=%u", ports[1])};
    char *server = find_program(ctl, "enqserver", "enqserver/daemon");
    char *replicator = find_program(ctl, "enqreplicator", "replicator/daemon");
    for (unsigned i = 0; i < 2; i++) {
        cluster->servers[i] =
            make_daemon(cluster, server, ctl_format(ctl, "server%u", i + 1), hosts[i], shared);
        cluster->replicators[i] = make_daemon(
            cluster, replicator, ctl_format(ctl, "replicator%u", i + 1), hosts[i], shared);
    }
    config_free(ctl->config);
    ctl->config = config_load(PROGRAM_TOOL, (const char *const *)shared, ARRAY_COUNT(shared));
}

void daemon_start(LocalCluster *cluster, Daemon *daemon) {
    Drill *drill = cluster->drill;
    const char *log_path = ctl_format(drill->ctl, "%s/%s.log", cluster->folder, daemon->name);
    pid_t parent = getpid();
    if (drill->problem || daemon->pid || (daemon->pid = fork()) > 0)
        return;
    if (daemon->pid < 0) {
        daemon->pid = 0;
        drill_give_up(drill, ctl_format(drill->ctl, "cannot start a process: %s", strerror(errno)));
        return;
    }
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    setpgid(0, 0); // Ctrl-C is for the drill, which then winds up in order.
    int log = open(log_path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600);
    if (getppid() == parent && dup2(log, STDOUT_FILENO) >= 0 && dup2(log, STDERR_FILENO) >= 0)
        execvp(daemon->argv[0], daemon->argv);
    _exit(NOT_FOUND);
}

// Any end but the expected one gives the drill up.
static bool has_ended(LocalCluster *cluster, Daemon *daemon, int sent_signal) {
    Ctl *ctl = cluster->drill->ctl;
    int status = 0;
    if (daemon->pid == 0 || waitpid(daemon->pid, &status, WNOHANG) == 0)
        return daemon->pid == 0;
    daemon->pid = 0;
    bool exited = WIFEXITED(status);
    int number = exited ? WEXITSTATUS(status) : WTERMSIG(status);
    if (exited && number == NOT_FOUND)
        drill_give_up(cluster->drill,
                      ctl_format(ctl, "cannot run %s, which must be beside enqctl or on PATH",
                                 daemon->argv[0]));
    else if (exited ? number != 0 || sent_signal != SIGTERM : number != sent_signal)
        drill_give_up(cluster->drill, ctl_format(ctl, "%s ended with %s %d", daemon->name,
                                                 exited ? "exit status" : "signal", number));
    return true;
}

void daemon_signal(LocalCluster *cluster, Daemon *daemon, int signal_number) {
    if (daemon->pid == 0)
        return;
    kill(daemon->pid, signal_number);
    if (signal_number != SIGTERM && signal_number != SIGKILL)
        return;
    for (uint64_t start_us = steady_us(); !has_ended(cluster, daemon, signal_number); sleep_ms(1))
        if (steady_us() - start_us > STOP_US_MAX)
            kill(daemon->pid, SIGKILL);
}

void local_check(LocalCluster *cluster) {
    for (size_t i = 0; i < 2; i++) {
        has_ended(cluster, &cluster->servers[i], 0);
        has_ended(cluster, &cluster->replicators[i], 0);
    }
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *place) {
    (void)status, (void)type, (void)place;
    return remove(path);
}

void local_close(LocalCluster *cluster, bool keeps_files) {
    for (size_t i = 0; i < 2; i++) {
        daemon_signal(cluster, &cluster->servers[i], SIGKILL);
        daemon_signal(cluster, &cluster->replicators[i], SIGKILL);
    }
    if (keeps_files || nftw(cluster->folder, remove_entry, 8, FTW_DEPTH | FTW_PHYS) != 0)
        ctl_note(cluster->drill->ctl, "the cluster's logs and state are kept in %s",
                 cluster->folder);
}
