// One writer for each file. A claim is a lock that lasts until the process ends, however it ends.
#include "common/daemon/internal.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

static void join_path(const Daemon *daemon, const char *key, char joined[PATH_MAX],
                      const char *path, const char *suffix) {
    if (snprintf(joined, PATH_MAX, "%s%s", path, suffix) >= PATH_MAX)
        daemon_exit(daemon, EXIT_BAD_SETTING, "%s: the path is too long", key);
}

// A synced file is only as durable as the directories above it.
static bool create_durably(const char *path) {
    if (mkdir(path, S_IRWXU) != 0)
        return errno == EEXIST;
    char parent[PATH_MAX];
    snprintf(parent, sizeof parent, "%s", path);
    int directory = open(dirname(parent), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (directory < 0)
        return errno == EACCES; // It may be writable without being readable.
    bool is_synced = fsync(directory) == 0;
    close(directory);
    return is_synced;
}

void make_directory(const Daemon *daemon, const char *key, const char *path) {
    char partial[PATH_MAX];
    join_path(daemon, key, partial, path, "/");
    for (char *slash = strchr(partial + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        if (!create_durably(partial))
            daemon_exit(daemon, EXIT_BAD_SETTING, "%s: cannot create %s: %s", key, partial,
                        strerror(errno));
        *slash = '/';
    }
}

static _Noreturn void exit_as_taken(const Daemon *daemon, const char *key, const char *path,
                                    int lock) {
    char holder[24] = "";
    long pid = read(lock, holder, sizeof holder - 1) > 0 ? strtol(holder, NULL, 10) : 0;
    daemon_exit(daemon, EXIT_FAILURE, "%s: %s is in use by process %ld; each process needs its own",
                key, path, pid);
}

static void claim(const Daemon *daemon, const char *key, const char *path, const char *suffix) {
    char lock_path[PATH_MAX];
    join_path(daemon, key, lock_path, path, suffix);
    int lock = open(lock_path, O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, S_IRUSR | S_IWUSR);
    if (lock < 0)
        daemon_exit(daemon, EXIT_BAD_SETTING, "%s: cannot open %s: %s", key, lock_path,
                    strerror(errno));
    for (int waited_ms = 0; flock(lock, LOCK_EX | LOCK_NB) != 0; waited_ms += PREDECESSOR_POLL_MS) {
        if (errno != EWOULDBLOCK)
            daemon_exit(daemon, EXIT_FAILURE, "%s: cannot lock %s: %s", key, lock_path,
                        strerror(errno));
        if (waited_ms >= PREDECESSOR_WAIT_MS)
            exit_as_taken(daemon, key, path, lock);
        uv_sleep(PREDECESSOR_POLL_MS);
    }
    if (ftruncate(lock, 0) == 0) // The number is only a courtesy.
        dprintf(lock, "%d\n", getpid());
}

void claim_state_dir(const Daemon *daemon) {
    make_directory(daemon, "enq/state_dir", daemon->config->state_dir);
    claim(daemon, "enq/state_dir", daemon->config->state_dir, "/lock");
}

// The file itself gets replaced by renaming, so the lock is on one beside it.
void daemon_claim_file(const Daemon *daemon, const char *key, const char *path) {
    struct stat status;
    if (stat(path, &status) == 0 && S_ISDIR(status.st_mode))
        daemon_exit(daemon, EXIT_BAD_SETTING, "%s: %s is a directory; name a file", key, path);
    char parent[PATH_MAX];
    join_path(daemon, key, parent, path, "");
    make_directory(daemon, key, dirname(parent));
    claim(daemon, key, path, ".lock");
}
