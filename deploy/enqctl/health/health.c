#include "deploy/enqctl/health/health.h"

#include "common/base/clock.h"

static void judge_service(Health *health) {
    Findings *findings = &health->findings;
    Survey *survey = &health->summary->survey;
    if (survey->serving)
        finding_add(findings, "service", "", FINDING_OK, "%s serves", survey->serving->address);
    else
        finding_add(findings, "service", "", FINDING_FAILED, "%s", survey_problem(survey));
    const Enq__Status *status = survey->best ? survey->best->status : NULL;
    if (status && status->quarantine_ms)
        finding_add(findings, "quarantine", "", FINDING_FAILED,
                    "a table was lost, so nothing is granted for another %s",
                    duration_text(status->quarantine_ms * US_PER_MS).text);
    if (status && status->loss)
        finding_add(findings, "loss", "", FINDING_FAILED,
                    "no copy of the table is in reach; see enqctl recover --help");
}

Health health_judge(const Ctl *ctl, Summary *summary, uint64_t old_lock_ms) {
    Health health = {summary, {.arena = &summary->survey.arena}, .host_loss = HOST_LOSS_UNKNOWN};
    judge_service(&health);
    if (summary->survey.serving) {
        judge_hosts(&health);
        judge_survival(&health);
        judge_workload(&health, old_lock_ms);
    }
    judge_daemons(&health);
    judge_certificates(&health, &ctl->config->tls);
    return health;
}
