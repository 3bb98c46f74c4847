uses = [headers['enqserver/replication'], service]
replication = declare_dependency(
  link_with: static_library('replication',
    'adoption.c', 'authority.c', 'backlog.c', 'feeds.c', 'grants.c', 'links.c', 'peers.c',
    'placement.c', 'replica_copy.c', 'status.c', 'views.c', 'warm_copy.c',
    dependencies: uses),
  dependencies: uses)
