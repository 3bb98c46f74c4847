executable('bench-table', 'table_bench.c', 'table_rig.c', table_copies_sources, dependencies: common)
executable('enq-yardstick',
  files('yardstick/load.c', 'yardstick/main.c', 'yardstick/relay.c', 'yardstick/sockets.c'),
  dependencies: ctl)
