executable('bench-table', 'table_bench.c', 'table_rig.c', table_copies_sources,
  dependencies: [headers['tests'], server_core])
executable('enq-clients',
  files('clients/hold.c', 'clients/main.c', 'clients/owners.c', 'clients/probe.c',
    'clients/traffic.c'),
  dependencies: [headers['tests'], ctl])
executable('enq-yardstick',
  files('yardstick/grpc_load.c', 'yardstick/load.c', 'yardstick/main.c', 'yardstick/relay.c',
    'yardstick/sockets.c'),
  dependencies: [headers['tests'], ctl, dependency('libnghttp2')])
