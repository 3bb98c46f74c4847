arbiter_sources = files('record_text.c')
arbiter_dependencies = []

arbiter_sources += files('cib.c', 'cib_admin.c', 'cib_record.c', 'cib_xml.c')
arbiter_dependencies += dependency('expat')
