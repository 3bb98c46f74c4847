#include "deploy/enqctl/setup_files.h"

#include "deploy/enqctl/frame/output.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

bool setup_file_exists(const char *path) {
    return access(path, F_OK) == 0;
}

void setup_make_folder(Ctl *ctl, const char *path) {
    if (mkdir(path, S_IRWXU) != 0 && errno != EEXIST)
        ctl_fail_usage(ctl, "cannot create %s: %s", path, strerror(errno));
}

void setup_write_file(Ctl *ctl, const char *folder, const char *name, Bytes content) {
    const char *path = ctl_format(ctl, "%s/%s", folder, name);
    char *draft = ctl_format(ctl, "%s.XXXXXX", path);
    int file = mkstemp(draft);
    errno = file < 0 ? errno : ENOSPC; // What a short write means.
    if (file >= 0 && write(file, content.data, content.len) == (ssize_t)content.len &&
        fsync(file) == 0 && close(file) == 0 && rename(draft, path) == 0)
        return;
    int error = errno;
    unlink(draft);
    ctl_fail_usage(ctl, "cannot write %s: %s", path, strerror(error));
}
