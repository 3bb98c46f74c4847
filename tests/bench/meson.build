executable('bench-table', 'table_bench.c', 'table_rig.c', table_copies_sources, dependencies: common)
