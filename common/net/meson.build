common_sources += files('address.c')
