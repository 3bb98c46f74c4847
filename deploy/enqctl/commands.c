// The command table.
#include "deploy/enqctl/frame/command.h"

// In the order of the help. COMMAND(x) names a `const Command x_command`.
#define EACH_COMMAND(COMMAND)                                                                      \
    COMMAND(lock)                                                                                  \
    COMMAND(renew)                                                                                 \
    COMMAND(check)                                                                                 \
    COMMAND(unlock)                                                                                \
    COMMAND(release)                                                                               \
    COMMAND(hand_over)                                                                             \
    COMMAND(run)                                                                                   \
    COMMAND(status)                                                                                \
    /* Inspecting */                                                                               \
    COMMAND(list)                                                                                  \
    COMMAND(why)                                                                                   \
    COMMAND(delete)                                                                                \
    COMMAND(stats)                                                                                 \
    COMMAND(top)                                                                                   \
    COMMAND(trace)                                                                                 \
    COMMAND(doctor)                                                                                \
    COMMAND(web)                                                                                   \
    /* Operating */                                                                                \
    COMMAND(verify)                                                                                \
    COMMAND(switchover)                                                                            \
    COMMAND(adopt)                                                                                 \
    COMMAND(recover)                                                                               \
    COMMAND(migrate)                                                                               \
    /* Setting up */                                                                               \
    COMMAND(setup)                                                                                 \
    COMMAND(config)                                                                                \
    /* Testing */                                                                                  \
    COMMAND(drill)                                                                                 \
    COMMAND(bench)

#define DECLARE(name) extern const Command name##_command;
#define POINT_TO(name) &name##_command,

EACH_COMMAND(DECLARE)

const Command *const commands[] = {EACH_COMMAND(POINT_TO) NULL};
