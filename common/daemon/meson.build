daemon_dependencies = [common, dependency('libsystemd')]
daemon = declare_dependency(
  link_with: static_library('daemon', 'audit.c', 'claims.c', 'daemon.c', 'effects.c',
    'reload.c', 'reload_command.c', 'space.c', 'startup.c',
    dependencies: daemon_dependencies),
  dependencies: daemon_dependencies)
