table_copies_sources = files('copies.c')
table_reference_sources = files('reference.c', 'reference_queue.c')

test('table-property',
  executable('test-table-property', 'property_test.c', 'workload.c', 'world.c',
    table_copies_sources, table_reference_sources,
    dependencies: [wait_queue, criterion]),
  suite: 'unit', timeout: 240)

test('table',
  executable('test-table', 'capacity_test.c', 'lifetimes_test.c', 'locking_test.c',
    'owners_test.c', 'parties_test.c', 'records_test.c', 'slices_test.c',
    'waiting_test.c', 'fixture.c', table_copies_sources,
    dependencies: [wait_queue, criterion]),
  suite: 'unit', timeout: 240)
