uses = [headers['enqserver/inspect'], wait_queue]
inspection = declare_dependency(
  link_with: static_library('inspection',
    'audit_row.c', 'contention.c', 'delete.c', 'inspect.c', 'oldest.c', 'stats.c', 'trace.c', 'why.c',
    dependencies: uses),
  dependencies: uses)
