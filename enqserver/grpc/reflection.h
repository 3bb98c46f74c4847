// Tells tools such as grpcurl the schemas of the services.
#pragma once

#include "common/base/arena.h"

// The response to one message, in `arena`. NULL if the message is no request.
const ProtobufCMessage *reflection_answer(Bytes message, Arena *arena);
