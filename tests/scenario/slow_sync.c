// Preloaded into a daemon: each sync takes as many milliseconds longer as the file that
// ENQ_SLOW_SYNC names says.
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

static int sync_slowly(long call, int descriptor) {
    const char *path = getenv("ENQ_SLOW_SYNC");
    FILE *file = path ? fopen(path, "re") : NULL;
    char text[16];
    if (file && fgets(text, sizeof text, file))
        usleep((useconds_t)strtoul(text, NULL, 10) * 1000);
    if (file)
        fclose(file);
    return (int)syscall(call, descriptor);
}

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
__attribute__((visibility("default"))) int fsync(int descriptor) {
    return sync_slowly(SYS_fsync, descriptor);
}

__attribute__((visibility("default"))) int fdatasync(int descriptor) {
    return sync_slowly(SYS_fdatasync, descriptor);
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
