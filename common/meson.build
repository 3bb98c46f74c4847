common_sources = []
subdir('base')
subdir('wire')
subdir('records')
subdir('state')
subdir('listing')
subdir('files')
subdir('config')
subdir('net')
subdir('log')

common_dependencies = [headers['common'], wire, threads, libuv, openssl, xxhash, unistring]
common = declare_dependency(
  link_with: static_library('common', common_sources, dependencies: common_dependencies),
  dependencies: common_dependencies)

subdir('daemon')
