ctl_sources = files(
  'adopt.c',
  'bench/bench.c',
  'bench/fill.c',
  'bench/filler.c',
  'bench/handoff.c',
  'bench/throughput.c',
  'bench/workload.c',
  'commands.c',
  'confirmed_hosts.c',
  'drill/audit.c',
  'drill/command.c',
  'drill/drill.c',
  'drill/load.c',
  'drill/local.c',
  'drill/local_faults.c',
  'drill/report.c',
  'drill/timeline.c',
  'drill/verdict.c',
  'drill/worker.c',
  'frame/client_loop.c',
  'frame/connect.c',
  'frame/grid.c',
  'frame/help.c',
  'frame/options.c',
  'frame/output.c',
  'frame/parse.c',
  'frame/process.c',
  'frame/survey.c',
  'locking.c',
  'migrate.c',
  'operating.c',
  'run/backstop.c',
  'run/descendants.c',
  'run/guardian.c',
  'run/holding.c',
  'run/run.c',
  'status.c',
  'still_held.c',
)
ctl_sources += files('config.c', 'setup.c', 'setup_authority.c', 'setup_files.c', 'setup_pem.c',
  'setup_profiles.c', 'setup_trust.c')
subdir('health')
subdir('inspect')
subdir('web')
ctl_dependencies = [headers['deploy'], libenq_static, jansson]

ctl = declare_dependency(
  link_with: static_library('ctl', ctl_sources, dependencies: ctl_dependencies),
  dependencies: ctl_dependencies)
enqctl = executable('enqctl', 'main.c', dependencies: ctl, install: true)

foreach name : ['ensmon', 'enqt']
  executable(name, 'inspect/single_main.c', c_args: '-DSINGLE_COMMAND=' + name + '_command',
    dependencies: ctl, install: true)
endforeach
# `enqctl web` runs this one, so that no other command pays for loading the HTTP library.
executable('enqctl-web', web_sources, dependencies: [ctl, dependency('libmicrohttpd')],
  install: true)

subdir('manual')
