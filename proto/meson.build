schemas = files('locks.proto', 'client.proto', 'cluster.proto', 'inspect.proto', 'replication.proto')
# For gRPC. The server makes its own code from it.
lock_service_schema = files('lock_service.proto')
install_data(schemas, lock_service_schema, install_dir: get_option('datadir') / 'enq/proto')

protoc_c = find_program('protoc-c')
schema_sources = []
schema_headers = []
foreach schema : schemas
  generated = custom_target(
    input: schema,
    output: ['@BASENAME@.pb-c.c', '@BASENAME@.pb-c.h'],
    depend_files: schemas,
    command: [protoc_c, '--proto_path', meson.current_source_dir(), '--c_out', '@OUTDIR@',
              meson.current_source_dir() / '@PLAINNAME@'])
  schema_sources += generated[0]
  schema_headers += generated[1]
endforeach

# The generated headers are included as proto/NAME.pb-c.h, and by each other as NAME.pb-c.h.
schema_include = ['-I' + meson.project_build_root(), '-I' + meson.current_build_dir()]
wire = declare_dependency(
  link_with: static_library('wire', schema_sources, schema_headers,
    c_args: schema_include, dependencies: protobuf_c),
  sources: schema_headers,
  compile_args: schema_include,
  dependencies: protobuf_c)
