// enq-manual PROGRAM prints a man page, and enq-manual completion SCRIPT the bash completion.
#include "deploy/enqctl/manual/manual.h"

#include <stdio.h>

static bool print_file(const char *path) {
    FILE *file = fopen(path, "re");
    if (!file)
        return false;
    for (int byte; (byte = fgetc(file)) != EOF;)
        putchar(byte);
    return fclose(file) == 0;
}

int main(int argc, char **argv) {
    if (argc == 3 && strcmp(argv[1], "completion") == 0) {
        print_completion_tables();
        return !print_file(argv[2]);
    }
    return argc != 2 || !print_man_page(argv[1]);
}
