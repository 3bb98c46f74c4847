// The labels that a client sends.
#pragma once

#include "common/base/buffer.h"
#include "proto/locks.pb-c.h"

// Appended to other packed labels, they replace those that they name. Returns what is wrong.
const char *labels_append(Buffer *out, const Enq__Labels *labels);
