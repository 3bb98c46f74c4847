enqreplicator = executable('enqreplicator', 'dialer.c', 'local_socket.c', 'main.c', listing_sources,
  dependencies: [daemon, replicator_core, headers['enqserver/inspect']],
  pie: true,
  install: true)
