#include "common/log/audit_rations.h"

static bool is_same_word(const char *a, const char *b) {
    return a == b || (a && b && strcmp(a, b) == 0);
}

static AuditRation *ration_for(AuditRations *rations, const AuditEntry *entry) {
    Bytes who = bytes_of(entry->who.data, MIN_OF(entry->who.len, LABEL_BYTES_MAX));
    AuditRation *least = rations->items;
    for (AuditRation *each = rations->items; each < rations->items + rations->count; each++) {
        if (bytes_equal(bytes_of(each->who, each->who_len), who) &&
            is_same_word(each->action, entry->action) &&
            is_same_word(each->result, entry->result) && is_same_word(each->access, entry->access))
            return each;
        least = each->used + each->excess < least->used + least->excess ? each : least;
    }
    if (rations->count < AUDIT_SOURCES_MAX)
        least = &rations->items[rations->count++];
    else if (least->excess > 0) // All are flooding, so this one is counted with another.
        return least;
    *least = (AuditRation){.who_len = who.len, entry->access, entry->action, entry->result};
    if (who.len > 0)
        memcpy(least->who, who.data, who.len);
    return least;
}

bool audit_rations_take(AuditRations *rations, const AuditEntry *entry) {
    AuditRation *ration = ration_for(rations, entry);
    bool is_within = ration->used < AUDIT_RATION_LINES;
    ration->used += is_within;
    ration->excess += !is_within;
    return is_within;
}

void audit_rations_renew(AuditRations *rations,
                         void (*report)(void *context, const AuditEntry *summary), void *context) {
    for (AuditRation *each = rations->items; each < rations->items + rations->count; each++) {
        AuditEntry summary = {bytes_of(each->who, each->who_len), .access = each->access,
                              .action = each->action, .result = each->result};
        audit_number(&summary, "more_in_bulk_log", each->excess);
        if (each->excess > 0)
            report(context, &summary);
        each->excess = 0;
        each->used -= each->used > 0;
    }
}
