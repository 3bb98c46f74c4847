uses = [headers['enqserver/store'], service]
store = declare_dependency(
  link_with: static_library('store',
    'marker.c', 'parking.c', 'store.c', 'store_copy.c',
    dependencies: uses),
  dependencies: uses)
