// The real disk. Background jobs run on libuv's thread pool and finish on `loop`.
#pragma once

#include "common/files/disk.h"

#include <uv.h>

// Also ignores SIGXFSZ, so that a file size limit is reported as a full disk is.
Disk *disk_posix_new(uv_loop_t *loop);
// Only once every job has finished.
void disk_posix_free(Disk *disk);
