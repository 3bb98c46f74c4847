common_sources += files(
  'blobs.c', 'checksum.c', 'delta_apply.c', 'delta_write.c', 'entries.c', 'history.c', 'key.c', 'lifetime.c',
  'mark.c', 'mirror.c', 'pool.c', 'records.c', 'slabs.c')
