#include "enqserver/inspect/audit_row.h"

#include "common/listing/filter.h"

void audit_row(AuditEntry *entry, const RowView *row, bool with_owners) {
    if (with_owners) {
        audit_text(entry, "owner", row->owner);
        audit_text(entry, "update_owner", row->update_owner);
    }
    const char *mode =
        protobuf_c_enum_descriptor_get_value(&enq__mode__descriptor, row->mode)->name;
    audit_text(entry, "name", row->name);
    audit_text(entry, "argument", row->argument);
    audit_text(entry, "mode", bytes_of_string(mode));
    audit_number(entry, "token", row->token);
    audit_number(entry, "handed_over", row->backup);
    audit_text(entry, "holder_user", label_of(row->labels, LABEL_USER));
    audit_text(entry, "holder_host", label_of(row->labels, LABEL_HOST));
}
