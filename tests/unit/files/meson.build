memory_disk_sources = files('memory_disk.c')
