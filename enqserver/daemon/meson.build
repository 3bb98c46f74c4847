enqserver = executable('enqserver', arbiter_sources,
  'arbiters.c', 'client_gate.c', 'clients.c', 'io_thread.c', 'mailbox.c', 'main.c', 'peer_gate.c',
  'ports.c', 'relay.c',
  dependencies: [daemon, server_core, arbiter_dependencies],
  pie: true,
  install: true)
