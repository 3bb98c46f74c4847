common_sources += files('address.c', 'connection.c', 'connection_group.c', 'listener.c', 'lookup.c',
  'loop.c', 'name.c', 'tls.c', 'tls_certificate.c', 'tls_context.c', 'tls_credentials.c',
  'tls_files.c', 'tls_rounds.c', 'tls_trust.c', 'turns.c')
