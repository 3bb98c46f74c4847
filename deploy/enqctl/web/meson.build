ctl_sources += files('command.c')

web_assets = files(
  'assets/address.js',
  'assets/api.js',
  'assets/cluster.js',
  'assets/dom.js',
  'assets/follow.js',
  'assets/form.js',
  'assets/format.js',
  'assets/holders.js',
  'assets/index.html',
  'assets/locks.js',
  'assets/nodes.js',
  'assets/page.css',
  'assets/page.js',
  'assets/plot.js',
  'assets/rankings.js',
  'assets/search.js',
  'assets/secret.js',
  'assets/tables.js',
  'assets/waiters.js',
)
web_sources = files('events.c', 'history.c', 'http.c', 'main.c', 'metrics.c', 'questions.c',
  'request.c', 'search.c', 'secret.c', 'watch.c')
web_sources += custom_target(input: web_assets, output: 'assets.c', capture: true,
  command: [find_program('embed'), '@INPUT@'])

install_data('alerts.yml', install_dir: get_option('datadir') / 'enq/prometheus')
