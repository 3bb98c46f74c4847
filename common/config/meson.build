common_sources += files('config.c', 'profile.c', 'settings.c', 'unused.c', 'values.c')
