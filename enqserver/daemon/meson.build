server_driver_dependencies = [headers['enqserver/daemon'], daemon, server_core, arbiters, grpc]
server_driver = declare_dependency(
  link_with: static_library('server_driver',
    'client_listener.c', 'clients.c', 'grpc_link.c', 'io_thread.c', 'mailbox.c',
    'peer_listener.c', 'ports.c', 'relay.c',
    dependencies: server_driver_dependencies),
  dependencies: server_driver_dependencies)

enqserver = executable('enqserver', 'main.c', dependencies: server_driver, pie: true, install: true)
