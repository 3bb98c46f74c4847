// Connects a fuzz target to libFuzzer.
#include "tests/fuzz/fuzz.h"

#include "common/base/memory.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

static const char *seed_directory;

void fuzz_add_seed(Bytes input) {
    static unsigned count;
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/seed-%u", seed_directory, ++count);
    FILE *file = fopen(path, "wb");
    REQUIRE(file);
    REQUIRE(input.len == 0 || fwrite(input.data, input.len, 1, file) == 1);
    REQUIRE(fclose(file) == 0);
}

int LLVMFuzzerInitialize(int *argc, char ***argv) {
    (void)argc;
    (void)argv;
    seed_directory = getenv("ENQ_FUZZ_SEEDS");
    if (seed_directory)
        fuzz_make_seeds();
    return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    fuzz_one(bytes_of(data, size));
    return 0;
}
