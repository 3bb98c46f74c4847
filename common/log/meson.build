common_sources += files('audit_entry.c', 'audit_file.c', 'audit_rations.c', 'log.c', 'log_file.c')
