common_sources += files('disk_posix.c')
