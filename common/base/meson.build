common_sources += files('arena.c', 'buffer.c', 'memory.c', 'platform.c', 'text.c')
