uses = [headers['enqserver/table'], common]
lock_table = declare_dependency(
  link_with: static_library('lock_table',
    'census.c', 'change.c', 'clearing.c', 'collision.c', 'dictionary.c', 'expiry.c', 'find.c',
    'hash_index.c', 'indexing.c', 'keys.c', 'lifetimes.c', 'lock.c',
    'matcher.c', 'owners.c', 'probe.c', 'query.c', 'release.c',
    'request.c', 'reversal.c', 'rows.c', 'scanner.c', 'sweeps.c', 'table.c', 'taking.c', 'trie.c',
    'trie_search.c', 'usage.c', 'wildcard_filter.c',
    dependencies: uses),
  dependencies: uses)
