ctl_sources += files(
  'delete.c',
  'glance.c',
  'list.c',
  'query.c',
  'rows.c',
  'show.c',
  'stats.c',
  'top.c',
  'trace.c',
  'why.c',
)
