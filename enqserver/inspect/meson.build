# What a replicator needs to list its own copy.
listing_sources = files('filter.c', 'list.c')
server_core_sources += listing_sources + files(
  'contention.c', 'delete.c', 'inspect.c', 'oldest.c', 'stats.c', 'trace.c', 'why.c')
