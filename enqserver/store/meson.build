server_core_sources += files('marker.c', 'store.c')
