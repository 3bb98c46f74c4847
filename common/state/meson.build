common_sources += files('sessions.c', 'state.c')
