uses = [headers['enqserver/table'], common]
lock_table = declare_dependency(
  link_with: static_library('lock_table',
    'change.c', 'dictionary.c', 'find.c', 'indexes.c', 'indexing.c', 'lock.c', 'probe.c',
    'release.c', 'request.c', 'reversal.c', 'table.c', 'trie.c', 'trie_search.c', 'usage.c',
    'wildcard_filter.c',
    dependencies: uses),
  dependencies: uses)
