// Spans of time as people type them, in profiles and on command lines.
#pragma once

#include <stdbool.h>

#define DURATION_UNITS "ms, s, m, h or d"

// Reads "250ms", "1.5 s", "15m", "2min", "7d", or several such with falling units: "1h30m". A
// number on its own is in `bare_unit`. Letter case does not matter. The caller checks the range.
bool duration_parse(const char *text, const char *bare_unit, double *ms);
