test('client', executable('client_test',
  'api_test.c', 'calls_test.c', 'codec_test.c', 'hosts_test.c', 'known_hosts_test.c', 'losses_test.c',
  'script.c', 'search_test.c',
  'session_test.c',
  dependencies: [libenq_static, criterion]), suite: 'unit')

# These need a cluster, so the scenario tests run them.
executable('live_test', 'live_test.c', dependencies: [libenq, criterion, threads])
executable('order_example', '../../../proto/examples/order.c', dependencies: libenq)
executable('released_program', 'released/program.c', link_with: libenq_shared)
executable('exiting_program', 'exiting_program.c', dependencies: [libenq, openssl])
