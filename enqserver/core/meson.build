server_core_sources += files(
  'adoption.c', 'authority.c', 'clients.c', 'commands.c', 'commit.c', 'feed.c', 'outbox.c',
  'peers.c', 'presence.c', 'requests.c', 'role.c', 'server.c', 'status.c', 'stored.c', 'views.c')
