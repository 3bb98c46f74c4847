// A row of the table, as the audit log names it.
#pragma once

#include "common/log/audit_entry.h"
#include "common/records/records.h"

void audit_row(AuditEntry *entry, const RowView *row, bool with_owners);
