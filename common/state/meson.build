common_sources += files('channel.c', 'sessions.c', 'state.c', 'upkeep.c')
