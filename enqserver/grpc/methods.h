// The gRPC methods that the server has.
#pragma once

#include "common/base/buffer.h"

typedef enum {
    METHOD_UNKNOWN,
    METHOD_ACQUIRE,
    METHOD_RENEW,
    METHOD_RELEASE,
    METHOD_CHECK,
    METHOD_LIST,
    METHOD_HEALTH_CHECK,
    METHOD_HEALTH_WATCH,
    METHOD_REFLECTION, // The only one whose caller sends more than one message.
} Method;

Method method_at(Bytes path);
