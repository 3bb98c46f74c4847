common_sources += files('filter.c', 'list.c')
