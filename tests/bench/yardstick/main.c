#include "common/base/memory.h"
#include "deploy/enqctl/frame/process.h"
#include "tests/bench/yardstick/yardstick.h"

#include <stdlib.h>

static const char *const LOADS[] = {
    [LOAD_RELAY] = "load-relay",           [LOAD_VALKEY] = "load-valkey",
    [LOAD_VALKEY_AOF] = "load-valkey-aof", [LOAD_ENQ_GRPC] = "grpc-enq",
    [LOAD_ETCD_GRPC] = "grpc-etcd",
};

static Endpoint endpoint_of(char **words) {
    return (Endpoint){words[0], (uint16_t)strtoul(words[1], NULL, 10)};
}

static Workload workload_of(char **words) {
    const char *pattern = workload_pattern(words[0]);
    demand(pattern && workload_allows_generic(pattern), "KEYS must be scattered or prefixed");
    return (Workload){.pattern = pattern, .seed = (uint32_t)strtoul(words[1], NULL, 10)};
}

int main(int argc, char **argv) {
    raise_descriptor_limit();
    if (argc == 4 && strcmp(argv[1], "replica") == 0)
        relay_serve(endpoint_of(argv + 2), NULL);
    if (argc == 6 && strcmp(argv[1], "relay") == 0) {
        Endpoint replica = endpoint_of(argv + 4);
        relay_serve(endpoint_of(argv + 2), &replica);
    }
    if (argc == 7 && strcmp(argv[1], "fill-valkey") == 0) {
        load_fill(endpoint_of(argv + 2), workload_of(argv + 4), strtoull(argv[6], NULL, 10));
        return 0;
    }
    LoadTarget target = 0;
    while (argc == 9 && target < ARRAY_COUNT(LOADS) && strcmp(argv[1], LOADS[target]) != 0)
        target++;
    demand(argc == 9 && target < ARRAY_COUNT(LOADS),
           "usage: yardstick replica HOST PORT\n"
           "       yardstick relay HOST PORT REPLICA_HOST REPLICA_PORT\n"
           "       yardstick fill-valkey HOST PORT KEYS SEED COUNT\n"
           "       yardstick load-relay|load-valkey|load-valkey-aof|grpc-enq|grpc-etcd\n"
           "                 HOST PORT KEYS SEED CONNECTIONS DEPTH SECONDS");
    LoadShape shape = {.target = target,
                       .server = endpoint_of(argv + 2),
                       .workload = workload_of(argv + 4),
                       .connections = strtoul(argv[6], NULL, 10),
                       .depth = strtoul(argv[7], NULL, 10),
                       .seconds = strtod(argv[8], NULL)};
    if (target == LOAD_ENQ_GRPC || target == LOAD_ETCD_GRPC)
        grpc_load_run(shape);
    else
        load_run(shape);
    return 0;
}
