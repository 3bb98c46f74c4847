arbiter_dependencies = [
  headers['enqserver/arbiter'], replication,
  jansson, dependency('expat'), dependency('libcurl', version: '>=7.87'),
]
arbiters = declare_dependency(
  link_with: static_library('arbiters',
    'arbiters.c', 'cib.c', 'cib_admin.c', 'cib_record.c', 'cib_xml.c', 'etcd.c', 'etcd_client.c',
    'etcd_login.c', 'etcd_member.c', 'etcd_request.c', 'etcd_settings.c',
    'etcd_txn.c', 'record_text.c',
    dependencies: arbiter_dependencies),
  dependencies: arbiter_dependencies)
