executable('cib_probe', 'cib_probe.c', '../../enqserver/arbiter/cib_admin.c',
  '../../enqserver/arbiter/cib_record.c', '../../enqserver/arbiter/cib_xml.c',
  '../../enqserver/arbiter/record_text.c',
  dependencies: [common, libuv, dependency('expat')])
