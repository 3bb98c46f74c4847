#include "deploy/enqctl/setup_files.h"

#include "deploy/enqctl/frame/output.h"

#include <dirent.h>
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

const char **setup_list_folder(Ctl *ctl, const char *path) {
    struct dirent **entries = NULL;
    int count = scandir(path, &entries, NULL, alphasort);
    if (count < 0 && errno != ENOENT)
        ctl_fail_usage(ctl, "cannot read %s: %s", path, strerror(errno));
    const char **names = arena_allocate(&ctl->arena, (size_t)(count + 2) * sizeof *names);
    const char **end = names;
    for (int index = 0; index < count; index++) {
        if (entries[index]->d_name[0] != '.')
            *end++ = ctl_format(ctl, "%s", entries[index]->d_name);
        free(entries[index]);
    }
    free(entries);
    *end = NULL;
    return names;
}

bool setup_is_pem(const char *name) {
    const char *dot = strrchr(name, '.');
    return dot && strcmp(dot, ".pem") == 0;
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
