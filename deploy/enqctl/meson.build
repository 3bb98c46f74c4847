if not is_variable('libenq_static')
  subdir_done()
endif
ctl_sources = files(
  'commands.c',
  'frame/connect.c',
  'frame/help.c',
  'frame/loop.c',
  'frame/options.c',
  'frame/output.c',
  'frame/parse.c',
  'frame/process.c',
  'frame/survey.c',
  'locking.c',
  'status.c',
)
ctl_sources += files('config.c', 'setup.c', 'setup_authority.c', 'setup_files.c', 'setup_profiles.c')
ctl_dependencies = [libenq_static, jansson]

ctl = declare_dependency(
  link_with: static_library('ctl', ctl_sources, dependencies: ctl_dependencies),
  dependencies: ctl_dependencies)
enqctl = executable('enqctl', 'main.c', dependencies: ctl, install: true)
