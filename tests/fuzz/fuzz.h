// What a fuzz target defines. A finding is a crash, a failed REQUIRE or a sanitizer's report.
#pragma once

#include "common/base/buffer.h"

// Tries one input. Nothing may carry over to the next.
void fuzz_one(Bytes input);

// Calls fuzz_add_seed for a few valid inputs. They are made by code, so they follow the formats.
void fuzz_make_seeds(void);

void fuzz_add_seed(Bytes input);
