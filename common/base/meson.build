common_sources += files('arena.c', 'buffer.c', 'clock.c', 'duration.c', 'histogram.c',
  'host_port.c', 'memory.c', 'platform.c', 'text.c')
