server_core_sources += files(
  'contention.c',
  'delete.c',
  'filter.c',
  'inspect.c',
  'latency.c',
  'list.c',
  'oldest.c',
  'stats.c',
  'trace.c',
  'why.c',
)
