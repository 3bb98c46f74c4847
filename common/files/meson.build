common_sources += files(
  'access.c', 'backup.c', 'blocks.c', 'disk_posix.c', 'files.c', 'journal.c', 'state_dir.c',
  'state_file.c')
