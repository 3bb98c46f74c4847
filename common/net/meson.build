tls_sources = files('tls.c', 'tls_context.c') # libenq builds these too.
common_sources += tls_sources + files('address.c', 'connection.c', 'listener.c', 'loop.c', 'room.c')
