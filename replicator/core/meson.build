# Does no I/O of its own, so that the simulator can link it.
replicator_core = declare_dependency(
  link_with: static_library('replicator_core',
    files('following.c', 'founding.c', 'granting.c', 'hosts.c', 'leaving.c', 'membership.c',
      'memory.c', 'recovery.c', 'relaying.c', 'replicator.c'),
    dependencies: [headers['replicator'], common]),
  dependencies: [headers['replicator'], common])
