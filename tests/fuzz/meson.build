# Only the build that tests/fuzz/run sets up has these targets.
if '-fsanitize=fuzzer-no-link' not in get_option('c_args')
  subdir_done()
endif

on_the_stand = {
  'sources': memory_disk_sources + table_copies_sources + files('samples.c', 'stand.c'),
  'dependencies': [server_core, replicator_core],
}

# NAME.c becomes fuzz-NAME. The value is what it needs besides `common`.
fuzz_targets = {
  'store_file': {'sources': store_rig_sources, 'dependencies': [server_core]},
  'profile': {},
  'requests': on_the_stand,
  'grpc_calls': on_the_stand + {'dependencies': [server_core, grpc]},
  'replies': {
    'sources': table_copies_sources + files('samples.c'),
    'dependencies': [client_core, lock_table],
  },
  'from_server': on_the_stand,
  'from_replicator': on_the_stand,
}

foreach name, needs : fuzz_targets
  executable('fuzz-' + name, name + '.c', 'fuzz.c', needs.get('sources', []),
    dependencies: [headers['tests'], common, needs.get('dependencies', [])],
    link_args: '-fsanitize=fuzzer')
endforeach
