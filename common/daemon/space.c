#include "common/daemon/space.h"

#include "common/base/memory.h"

#include <inttypes.h>
#include <stdio.h>
#include <sys/statvfs.h>

// A file that is missing or cannot be read is reported by the part that uses it.
static bool is_nearly_full(const char *path, char problem[REASON_BYTES]) {
    struct statvfs disk;
    if (!path || statvfs(path, &disk) != 0)
        return false;
    uint64_t free_bytes = (uint64_t)disk.f_bavail * disk.f_frsize;
    if (free_bytes >= DISK_FREE_BYTES_ENOUGH ||
        100 * disk.f_bavail >= DISK_FREE_PERCENT_MIN * disk.f_blocks)
        return false;
    snprintf(problem, REASON_BYTES, "has only %" PRIu64 "%% free on the disk of %s",
             (uint64_t)(100 * disk.f_bavail / disk.f_blocks), path);
    return true;
}

static void look_at_disks(uv_work_t *job) {
    SpaceCheck *check = job->data;
    const Config *config = check->config;
    Program program = check->program;
    char *problem = check->found;
    bool has_store = program == PROGRAM_SERVER && config->replication == REPLICATION_STORE;
    bool has_backup = has_store || program == PROGRAM_REPLICATOR;
    if (!is_nearly_full(config->state_dir, problem) &&
        !(has_store && is_nearly_full(config->store, problem)) &&
        !(has_backup && is_nearly_full(config->backup_file, problem)))
        problem[0] = '\0';
}

static void report(uv_work_t *job, int status) {
    (void)status;
    SpaceCheck *check = job->data;
    check->is_running = false;
    memcpy(check->problem, check->found, REASON_BYTES);
}

void space_check_start(SpaceCheck *check, uv_loop_t *loop, const Config *config, Program program,
                       char *problem) {
    if (check->is_running)
        return;
    *check = (SpaceCheck){{.data = check}, true, config, program, .problem = problem};
    REQUIRE(uv_queue_work(loop, &check->job, look_at_disks, report) == 0);
}
