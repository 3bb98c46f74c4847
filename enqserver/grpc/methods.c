#include "enqserver/grpc/methods.h"

#include "common/base/memory.h"

Method method_at(Bytes path) {
    static const struct {
        const char *path;
        Method method;
    } methods[] = {
        {"/enq.v1.Locks/Acquire", METHOD_ACQUIRE},
        {"/enq.v1.Locks/Release", METHOD_RELEASE},
        {"/enq.v1.Locks/Renew", METHOD_RENEW},
        {"/enq.v1.Locks/Check", METHOD_CHECK},
        {"/enq.v1.Locks/List", METHOD_LIST},
        {"/grpc.health.v1.Health/Check", METHOD_HEALTH_CHECK},
        {"/grpc.health.v1.Health/Watch", METHOD_HEALTH_WATCH},
        {"/grpc.reflection.v1.ServerReflection/ServerReflectionInfo", METHOD_REFLECTION},
        {"/grpc.reflection.v1alpha.ServerReflection/ServerReflectionInfo", METHOD_REFLECTION},
    };
    for (size_t index = 0; index < ARRAY_COUNT(methods); index++)
        if (bytes_equal(path, bytes_of_string(methods[index].path)))
            return methods[index].method;
    return METHOD_UNKNOWN;
}
