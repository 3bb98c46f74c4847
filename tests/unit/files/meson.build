memory_disk_sources = files('memory_disk.c')
store_rig_sources = memory_disk_sources + table_copies_sources + files('rig.c')

test('files',
  executable('test-files', store_rig_sources,
    'test_backup.c', 'test_cib_xml.c', 'test_crashes.c', 'test_damage.c', 'test_etcd_txn.c',
    'test_store.c',
    c_args: '-DCIB_SAMPLES="@0@"'.format(meson.current_source_dir() / 'cib'),
    dependencies: [server_core, arbiters, criterion]),
  suite: 'unit', timeout: 300)
