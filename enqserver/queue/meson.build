uses = [headers['enqserver/queue'], lock_table]
wait_queue = declare_dependency(
  link_with: static_library('wait_queue',
    'deadlock.c', 'heap.c', 'queue.c', 'wait_lists.c', 'waiters.c',
    dependencies: uses),
  dependencies: uses)
