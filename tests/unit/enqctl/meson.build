test('enqctl',
  executable('test-enqctl', files('test_drill_worker.c', 'test_measures.c'),
    dependencies: [ctl, criterion]),
  suite: 'unit')
