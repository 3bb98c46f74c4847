common_sources += files('codec.c', 'frame.c')
