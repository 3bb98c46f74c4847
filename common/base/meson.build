common_sources += files('arena.c', 'buffer.c', 'histogram.c', 'memory.c', 'platform.c', 'text.c')
