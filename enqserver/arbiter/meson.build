arbiter_sources = files('record_text.c')
arbiter_dependencies = []

arbiter_sources += files('cib.c', 'cib_admin.c', 'cib_record.c', 'cib_xml.c')
arbiter_dependencies += dependency('expat')

arbiter_sources += files('etcd.c', 'etcd_client.c', 'etcd_settings.c', 'etcd_txn.c')
arbiter_dependencies += [jansson, dependency('libcurl', version: '>=7.87')]
