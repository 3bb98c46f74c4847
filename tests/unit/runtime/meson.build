test('runtime',
  executable('test-runtime', 'audit_file_test.c',
    'config_test.c', 'connection_test.c', 'duration_test.c',
    'host_port_test.c', 'linger_test.c', 'log_test.c', 'mailbox_test.c', 'turn_taking_test.c',
    'turns_test.c',
    dependencies: [server_driver, criterion]),
  suite: 'unit')
