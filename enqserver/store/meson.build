server_core_sources += files()
