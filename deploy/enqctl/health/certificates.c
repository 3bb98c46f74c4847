// When certificates expire: this program's, each daemon's, and those of the connected clients.
#include "common/base/clock.h"
#include "deploy/enqctl/health/health.h"
#include "deploy/enqctl/inspect/show.h"

static void note_expiry(Health *health, int64_t at_s, const char *whose) {
    if (!expires_before(at_s, &health->first_expiry))
        return;
    health->first_expiry.at_s = at_s;
    snprintf(health->first_expiry.whose, EXPIRY_NAME_BYTES, "%s", whose);
}

static bool was_reported(const Findings *findings, const char *whose) {
    for (const Finding *finding = findings->first; finding; finding = finding->next) {
        if (strcmp(finding->check, "certificate") == 0 && strcmp(finding->subject, whose) == 0)
            return true;
    }
    return false;
}

static void judge_expiry(Health *health, int64_t at_s, const char *whose) {
    note_expiry(health, at_s, whose);
    int64_t left_s = at_s - wall_s();
    if (!expires_soon(at_s, wall_s()) || was_reported(&health->findings, whose))
        return;
    finding_add(&health->findings, "certificate", whose,
                left_s <= 0 ? FINDING_FAILED : FINDING_WARNING,
                "%s %s on %s; see enqctl setup --renew", whose, left_s <= 0 ? "expired" : "expires",
                time_text((uint64_t)at_s, "%F").text);
}

static void judge_own(Health *health, const TlsFiles *files) {
    char problem[TLS_PROBLEM_BYTES];
    TlsContext *context = tls_context_new(files, ACCESS_CLIENT, problem);
    if (!context) {
        finding_add(&health->findings, "certificate", "enqctl", FINDING_FAILED, "%s", problem);
        return;
    }
    Expiry expiry = tls_context_summary(context).expiry;
    judge_expiry(health, expiry.at_s, expiry.whose);
    tls_context_free(context);
}

// Such a host cannot tell its own dates. libenq passes OpenSSL's words on.
static void judge_refusal(Health *health, const HostStatus *host) {
    if (!strstr(host->problem, "certificate") && !strstr(host->problem, "unknown ca"))
        return;
    finding_add(&health->findings, "certificate", host->address, FINDING_FAILED,
                "a certificate keeps clients from %s: %s", host->address, host->problem);
    if (strstr(host->problem, "has expired"))
        note_expiry(health, wall_s(),
                    arena_format(health->findings.arena, "the certificate or authority of %s",
                                 host->address));
}

void judge_certificates(Health *health, const TlsFiles *own) {
    const Survey *survey = &health->summary->survey;
    Daemons daemons;
    survey_daemons(survey, &daemons);
    for (const DaemonFacts *daemon = daemons.items; daemon < daemons.items + daemons.count;
         daemon++)
        judge_expiry(health, daemon->upkeep->own_expiry_s, daemon->upkeep->own_expiry_of);
    if (own->cert)
        judge_own(health, own);
    for (const DaemonFacts *daemon = daemons.items; daemon < daemons.items + daemons.count;
         daemon++)
        // Daemons are connected to each other, so this is often one that is known by now.
        if (expires_before(daemon->upkeep->connected_expiry_s, &health->first_expiry))
            judge_expiry(health, daemon->upkeep->connected_expiry_s,
                         arena_format(health->findings.arena, "the certificate of %s",
                                      daemon->upkeep->connected_expiry_of));
    for (const HostStatus *host = survey->hosts; host < survey->hosts + survey->count; host++)
        if (!host->status)
            judge_refusal(health, host);
    if (health->first_expiry.at_s && !findings_trouble(&health->findings, "certificate"))
        finding_add(
            &health->findings, "certificate", "", FINDING_OK, "the first expiry is on %s: %s",
            time_text((uint64_t)health->first_expiry.at_s, "%F").text, health->first_expiry.whose);
}
