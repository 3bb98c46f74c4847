# Everything that does no I/O of its own, so that the simulator can link it.
server_core_sources = []
subdir('core')
subdir('inspect')
subdir('store')
server_dependencies = [common, headers['enqserver/core'], headers['enqserver/inspect'],
  headers['enqserver/store']]
server_core = declare_dependency(
  link_with: static_library('server_core', server_core_sources, dependencies: server_dependencies),
  dependencies: server_dependencies)

subdir('arbiter')
subdir('daemon')
