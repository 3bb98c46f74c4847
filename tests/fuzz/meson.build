# Only the build that tests/fuzz/run sets up has these targets.
if '-fsanitize=fuzzer-no-link' not in get_option('c_args')
  subdir_done()
endif

# NAME.c becomes fuzz-NAME. The value is what it needs besides `common`.
fuzz_targets = {
  'store_file': {'sources': store_rig_sources, 'dependencies': [server_core]},
  'profile': {},
}

fuzzers = []
foreach name, needs : fuzz_targets
  fuzzers += executable('fuzz-' + name, name + '.c', 'fuzz.c', needs.get('sources', []),
    dependencies: [common, needs.get('dependencies', [])],
    link_args: '-fsanitize=fuzzer')
endforeach
if fuzzers.length() > 0
  alias_target('fuzzers', fuzzers)
endif
