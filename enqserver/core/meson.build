uses = [headers['enqserver/core'], replication, store]
server_core = declare_dependency(
  link_with: static_library('server_core',
    'commands.c', 'server.c',
    dependencies: uses),
  dependencies: uses)
