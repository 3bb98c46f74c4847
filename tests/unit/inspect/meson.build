test('inspect',
  executable('test-inspect', 'fixture.c', 'delete_test.c', 'list_test.c', 'stats_test.c',
    'trace_test.c', 'why_test.c', table_copies_sources,
    dependencies: [server_core, criterion]),
  suite: 'unit', timeout: 240)
