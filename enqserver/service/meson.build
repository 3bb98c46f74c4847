uses = [headers['enqserver/service'], inspection]
service = declare_dependency(
  link_with: static_library('service',
    'auditing.c', 'chores.c', 'durability.c', 'postponed.c',
    'client.c', 'commit.c', 'connections.c', 'labels.c', 'live_sessions.c', 'node.c', 'orders.c',
    'outbox.c', 'quarantine.c', 'requests.c', 'role.c', 'roster.c', 'verification.c', 'waits.c',
    dependencies: uses),
  dependencies: uses)
