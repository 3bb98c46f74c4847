common_sources += files('address.c', 'connection.c', 'connection_group.c', 'listener.c', 'loop.c',
  'tls.c', 'tls_context.c', 'turns.c')
