#include "replicator/daemon/boot.h"

#include "common/base/clock.h"

#include <stdio.h>
#include <sys/stat.h>
#include <xxhash.h>

static const ino_t FIRST_PID_NAMESPACE = 0xEFFFFFFC; // The kernel's PROC_PID_INIT_INO.

// 0 if there is none.
static uint64_t hash_of_id(const char *path, uint64_t seed) {
    char line[64];
    FILE *file = fopen(path, "re");
    bool has_id = file && fgets(line, sizeof line, file) && strlen(line) >= 32;
    if (file)
        fclose(file);
    return has_id ? XXH3_64bits_withSeed(line, strlen(line), seed) : 0;
}

// A container may have moved, with its name and its files, to a machine that has long been up.
Boot boot_read(const char *host) {
    struct stat namespace;
    if (stat("/proc/self/ns/pid", &namespace) != 0 || namespace.st_ino != FIRST_PID_NAMESPACE)
        return (Boot){0};
    Boot boot = {hash_of_id("/etc/machine-id", XXH3_64bits(host, strlen(host))),
                 hash_of_id("/proc/sys/kernel/random/boot_id", 0), since_boot_us()};
    return boot.machine && boot.id ? boot : (Boot){0};
}
