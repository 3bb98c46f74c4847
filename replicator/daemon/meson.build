enqreplicator = executable('enqreplicator', 'dialer.c', 'local_socket.c', 'main.c',
  dependencies: [daemon, replicator_core, server_core],
  pie: true,
  build_by_default: false)
