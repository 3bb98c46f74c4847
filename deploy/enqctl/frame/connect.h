// Reaching the cluster. What returns a client ends the program if it cannot; enq_close it.
#pragma once

#include "common/base/host_port.h"
#include "deploy/enqctl/frame/output.h"

// The hosts, timeout and certificates that the command line and the profile give.
enq_options ctl_client_options(const Ctl *ctl);
// A client with a session, which follows the serving server. `options` may be NULL.
enq_client *ctl_connect(Ctl *ctl, const enq_options *options);
// The same for a command that changes locks, which the server audits. Without `force` it takes
// none from a live session.
enq_client *ctl_connect_by_hand(Ctl *ctl, bool force);
// A client without a session for the server that serves, waiting up to the timeout for there to be
// one.
enq_client *ctl_observe_serving(Ctl *ctl);
// A client for the replicator's socket in the state directory.
enq_client *ctl_observe_replica(Ctl *ctl);
// Sends an operator's command, and waits. The details are in raw_last_reply.
enq_result cluster_call(enq_client *client, Enq__ClusterRequest command);
// A copy of part of a reply that lasts as long as the arena.
void *message_copy(const ProtobufCMessage *message, Arena *arena);

typedef struct {
    const char *name;
    char address[HOST_PORT_TEXT_BYTES];
    Enq__Status *status; // NULL if it did not answer.
    const char *problem; // Why it did not.
} HostStatus;

// A client without a session, for a host that has answered.
enq_client *ctl_observe(Ctl *ctl, const HostStatus *host);
// The same, but it returns a failure. `options.hosts` and `raw.observe` are set here.
enq_result host_observe(const HostStatus *host, enq_options options, RawOptions raw,
                        enq_client **client);
// One host may be a load balancer, or a name of several servers. This dials `options.hosts` anew
// while a standby answers, a limited number of times. The last status is in raw_last_reply.
enq_result observe_primary(enq_options options, RawOptions raw, enq_client **client);

// What every host says of itself at one moment.
typedef struct {
    HostStatus hosts[SERVER_HOSTS_MAX];
    size_t count, answered;
    const HostStatus *serving; // In the highest epoch; NULL if none serves.
    const HostStatus *best;    // `serving`, or else the one that knows most; NULL if none answered.
    Arena arena;
} Survey;

// What a server or a replicator reports of itself. What it does not say is empty, and never NULL.
typedef struct {
    char name[HOST_BYTES_MAX + 64];
    const char *disk_problem, *arbiter_problem;
    const char *version, *replication;
    const Enq__SharedSettings *settings;
    const Enq__Upkeep *upkeep;
} DaemonFacts;

typedef struct {
    DaemonFacts items[SERVER_HOSTS_MAX + REPLICATORS_MAX];
    size_t count;
} Daemons;

// The servers that answered, and the replicators that the best of them sees.
void survey_daemons(const Survey *survey, Daemons *daemons);

typedef enum {
    SURVEY_UNTIL_SERVING, // Returns as soon as one host serves.
    SURVEY_BRIEFLY,       // Then gives the others a moment more.
    SURVEY_EVERY_HOST,    // Waits for each host's answer or timeout.
} SurveyPatience;

// Asks all hosts side by side, for --timeout if that is given and else for 3 s. Never ends the
// program. Do not copy a Survey.
void survey_take(const Ctl *ctl, SurveyPatience patience, Survey *survey);
void survey_free(Survey *survey);
// Surveys until a server serves in an epoch above `epoch`; false after `timeout_ms`.
// `survey` holds the last one either way.
bool survey_await_serving(const Ctl *ctl, uint64_t epoch, uint32_t timeout_ms, Survey *survey);
// ENQ_OK, ENQ_NOT_SERVING or ENQ_UNREACHABLE.
enq_result survey_result(const Survey *survey);
// Why nothing serves, for people. Lasts as long as the survey.
const char *survey_problem(Survey *survey);
// Names two hosts that belong to different clusters, or is NULL. Lasts as long as the survey.
const char *survey_strangers(Survey *survey);
// NULL if that standby's host was not asked, or not by the name that the replica has for it.
const HostStatus *survey_host_of(const Survey *survey, const Enq__StandbyStatus *standby);
ExitCode exit_code_of_survey(const Survey *survey);
