// Whether a disk that the daemon needs is nearly full.
#pragma once

#include "common/config/config.h"

// Writes which one, or else an empty text. It may wait for a disk, so call it off the loop.
void space_check(const Config *config, Program program, char problem[REASON_BYTES]);
