ctl_sources += files('command.c')

web_sources = files('api.c', 'history.c', 'http.c', 'main.c', 'metrics.c')
# Each asset becomes the list of its bytes, for an array's initialiser.
foreach asset : ['index.html', 'page.css', 'page.js', 'plot.js']
  web_sources += custom_target(input: 'assets' / asset, output: asset + '.h', capture: true,
    command: ['sh', '-c', 'od -An -v -tu1 "$0" | sed "s/[0-9][0-9]*/&,/g"', '@INPUT@'])
endforeach

install_data('alerts.yml', install_dir: get_option('datadir') / 'enq/prometheus')
