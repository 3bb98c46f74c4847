// What a core's Link is in production: a connection, or the stand-in for one on another thread.
#pragma once

#include "common/base/platform.h"

// As in Platform.
typedef struct {
    void (*send)(Link *link, Bytes bytes);
    size_t (*unsent)(Link *link);
    void (*set_reading)(Link *link, bool reading);
    void (*close)(Link *link);
    void (*flush)(Link *link); // NULL if it is no replication link.
} LinkEffects;

struct Link {
    const LinkEffects *effects;
};
