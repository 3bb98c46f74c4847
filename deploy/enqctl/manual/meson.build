manual = executable('enq-manual', files('completion.c', 'main.c', 'man.c'),
  dependencies: [ctl, without_lto])

foreach page : ['enqctl.1', 'enqctl-web.1', 'ensmon.1', 'enqt.1', 'enqserver.8', 'enqreplicator.8']
  custom_target(output: page, command: [manual, page.split('.')[0]], capture: true,
    install: true, install_dir: get_option('mandir') / 'man' + page.split('.')[1])
endforeach

completion_dir = get_option('datadir') / 'bash-completion/completions'
custom_target(input: 'complete.bash', output: 'enqctl', command: [manual, 'completion', '@INPUT@'],
  capture: true, install: true, install_dir: completion_dir)
foreach program : ['ensmon', 'enqt', 'enqserver', 'enqreplicator']
  install_symlink(program, pointing_to: 'enqctl', install_dir: completion_dir)
endforeach
