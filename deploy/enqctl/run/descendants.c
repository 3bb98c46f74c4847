#include "deploy/enqctl/run/descendants.h"

#include "deploy/enqctl/frame/process.h"

#include <dirent.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    REAP_EVERY_MS = 2,
    ANCESTORS_MAX = 1024,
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

void stop_descendants(uint64_t kill_us) {
    if (has_children() && since_boot_us() < kill_us)
        signal_descendants(SIGTERM);
    while (has_children()) {
        if (since_boot_us() >= kill_us)
            signal_descendants(SIGKILL);
        sleep_ms(REAP_EVERY_MS);
    }
}
