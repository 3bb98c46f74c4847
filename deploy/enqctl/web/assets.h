// The files of assets/, which `embed` compiles into the program.
#pragma once

#include <stddef.h>

typedef struct {
    const char *path, *type;
    size_t size;
    const unsigned char *data;
} Asset;

// Ends with {0}.
extern const Asset assets[];
