generated = custom_target(
  input: [lock_service_schema, 'health.proto', 'reflection.proto', 'standard.proto'],
  output: ['lock_service.pb-c.c', 'health.pb-c.c', 'reflection.pb-c.c', 'standard.pb-c.c',
           'lock_service.pb-c.h', 'health.pb-c.h', 'reflection.pb-c.h', 'standard.pb-c.h',
           'descriptors.h'],
  command: [find_program('generate'), protoc_c, '@OUTDIR@', '@INPUT@'])

uses = [headers['enqserver/grpc'], common, dependency('libnghttp2'),
        declare_dependency(sources: generated[4], compile_args: '-I' + meson.current_build_dir())]
grpc = declare_dependency(
  link_with: static_library('grpc',
    'channel.c', 'from_reply.c', 'headers.c', 'methods.c', 'reflection.c', 'to_request.c',
    'transport.c', generated,
    c_args: '-Wno-missing-braces', # In protoc-c's code for a oneof of bytes.
    dependencies: uses),
  dependencies: uses)
