// Which machine this is, and since when it has been up.
#pragma once

#include "replicator/core/replicator.h"

// Zero if that is not known for certain.
Boot boot_read(const char *host);
