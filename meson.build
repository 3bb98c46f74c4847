project('enq', 'c',
  version: '0.2.0',
  meson_version: '>=1.0',
  default_options: ['c_std=c11', 'warning_level=2', 'werror=true', 'buildtype=release',
                    'b_lto=true', 'b_pie=true'])

cc = meson.get_compiler('c')
add_project_arguments(
  '-D_GNU_SOURCE', '-DENQ_VERSION="@0@"'.format(meson.project_version()),
  '-Wshadow', '-Wformat=2', '-Wstrict-prototypes', '-Wvla',
  '-fvisibility=hidden', '-fstack-protector-strong',
  '-fno-strict-aliasing', # Socket addresses and buffers are read through several types.
  cc.get_supported_arguments('-fstack-clash-protection', '-fcf-protection'),
  language: 'c')
if get_option('optimization') not in ['0', 'plain'] and get_option('b_sanitize') == 'none'
  add_project_arguments('-U_FORTIFY_SOURCE', '-D_FORTIFY_SOURCE=2', language: 'c')
endif
# A request passes through many small functions. With GCC's usual limits on inlining, a pipelined
# cluster is an eighth slower. That inlining is slow to link, so the tests use each object's own code.
without_lto = declare_dependency()
if get_option('b_lto') and cc.get_id() == 'gcc'
  add_project_arguments(
    '--param=inline-unit-growth=300', '--param=large-function-growth=400',
    '--param=large-stack-frame-growth=4000', '--param=max-inline-insns-auto=120',
    '--param=max-inline-insns-single=400', '-ffat-lto-objects',
    '-Wno-format-truncation', # It cannot tell after that much inlining. The other builds check it.
    language: 'c')
  without_lto = declare_dependency(link_args: '-fno-lto')
endif
add_project_link_arguments('-Wl,-z,relro,-z,now', language: 'c')

# An include names its file from the top of the tree, but the top is not on the search path. Each
# folder below gets a search path that holds only a link to itself, and its library passes that on.
# So a file can include a folder only if its target depends on that folder's library.
headers = {}
foreach folder : [
  'common', 'proto/libenq', 'replicator', 'deploy', 'tests',
  'enqserver/table', 'enqserver/queue', 'enqserver/inspect', 'enqserver/service',
  'enqserver/replication', 'enqserver/store', 'enqserver/core', 'enqserver/arbiter',
  'enqserver/grpc', 'enqserver/daemon',
]
  view = meson.project_build_root() / 'layers' / folder.underscorify()
  run_command('mkdir', '-p', import('fs').parent(view / folder), check: true)
  run_command('ln', '-sfn', meson.project_source_root() / folder, view / folder, check: true)
  headers += {folder: declare_dependency(compile_args: '-I' + view)}
endforeach

threads = dependency('threads')
libuv = dependency('libuv')
protobuf_c = dependency('libprotobuf-c')
openssl = dependency('openssl', version: '>=3.0')
xxhash = dependency('libxxhash')
jansson = dependency('jansson')
unistring = cc.find_library('unistring')

subdir('proto')
subdir('common')
subdir('proto/libenq')
subdir('enqserver')
subdir('replicator')
subdir('deploy')
subdir('tests')
