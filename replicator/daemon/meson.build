enqreplicator = executable('enqreplicator', 'boot.c', 'dialer.c', 'local_socket.c', 'main.c',
  dependencies: [daemon, replicator_core],
  pie: true,
  install: true)
