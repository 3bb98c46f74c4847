common_sources += files('changes.c', 'config.c', 'profile.c', 'sap.c', 'settings.c', 'unused.c',
  'values.c')
