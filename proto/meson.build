schemas = files('locks.proto', 'client.proto', 'cluster.proto', 'inspect.proto', 'replication.proto')
install_data(schemas, install_dir: get_option('datadir') / 'enq/proto')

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

schema_include = [root_include, include_directories('.')]
wire = declare_dependency(
  link_with: static_library('wire', schema_sources, schema_headers,
    include_directories: schema_include, dependencies: protobuf_c),
  sources: schema_headers,
  include_directories: schema_include,
  dependencies: protobuf_c)
