client_dependencies = [headers['proto/libenq'], common]
client_core_archive = static_library('client_core',
  'core/calls.c', 'core/client_core.c', 'core/events.c', 'core/holdings.c', 'core/known_hosts.c',
  'core/losses.c', 'core/holders.c', 'core/reply_slots.c', 'core/search.c', 'core/session.c',
  'core/giving_up.c', 'core/session_end.c',
  dependencies: client_dependencies)
client_core = declare_dependency(link_with: client_core_archive, dependencies: client_dependencies)

libenq_archive = static_library('enq_static',
  'client.c', 'connections.c', 'helpers.c', 'hosts.c', 'listing.c', 'process.c', 'pump.c',
  'replies.c', 'requests.c', 'transaction.c', 'waiting.c',
  c_args: '-fno-semantic-interposition',
  dependencies: client_core)
libenq_static = declare_dependency(link_with: libenq_archive, dependencies: client_core)

# The linker takes from `common` only what is used, so libuv stays out. The library is never
# unloaded, because threads and fork handlers may still point into it.
libenq_shared = shared_library('enq',
  link_whole: libenq_archive,
  dependencies: client_core,
  link_args: ['-Wl,-z,nodelete', '-Wl,-Bsymbolic-functions'],
  version: meson.project_version(),
  soversion: '0',
  install: true)
libenq = declare_dependency(link_with: libenq_shared, include_directories: '.')

install_headers('enq.h')
import('pkgconfig').generate(
  name: 'libenq',
  filebase: 'enq',
  description: 'Client of the enq lock cluster',
  libraries: ['-L${libdir}', '-lenq'])
