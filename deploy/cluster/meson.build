script_dir = get_option('datadir') / 'enq/cluster'
paths = {
  'bindir': get_option('prefix') / get_option('bindir'),
  'scriptdir': get_option('prefix') / script_dir,
  'version': meson.project_version(),
}

foreach library : ['daemon.sh', 'agents/agent.sh']
  configure_file(input: library, output: '@PLAINNAME@', configuration: paths,
    install_dir: script_dir)
endforeach
foreach agent : ['enqserver', 'enqreplicator']
  configure_file(input: 'agents' / agent, output: agent, configuration: paths,
    install_dir: 'lib/ocf/resource.d/enq')
endforeach
configure_file(input: 'enq-service', output: 'enq-service', configuration: paths,
  install_dir: get_option('sbindir'))
install_man('enq-service.8')

sandbox = {'hardening': import('fs').read('systemd/hardening')}
units = {
  'enqserver': {'description': 'enq enqueue server', 'after': 'etcd.service enqreplicator.service'},
  'enqreplicator': {'description': 'enq replicator', 'after': 'etcd.service'},
}
foreach program, unit : units
  configure_file(input: 'systemd/enq.service.in', output: program + '.service',
    configuration: paths + sandbox + unit + {'program': program},
    install_dir: 'lib/systemd/system')
endforeach
configure_file(input: 'systemd/enq-web.service.in', output: 'enq-web.service',
  configuration: paths + sandbox, install_dir: 'lib/systemd/system')
install_data('systemd/enq.sysusers', rename: 'enq.conf', install_dir: 'lib/sysusers.d')
install_data('systemd/enq.tmpfiles', rename: 'enq.conf', install_dir: 'lib/tmpfiles.d')

layouts = [
  {
    'nodes': 'two',
    'summary': 'a failed server follows the replica, which then moves away',
    'follow': '',
    'fencing_delay': '5s',
  },
  {
    'nodes': 'three',
    'summary': 'a failed server restarts in place, or on any other node',
    'follow': '# ',
    'fencing_delay': '0',
  },
]
foreach layout : layouts
  foreach tool : ['pcs', 'crm']
    configure_file(input: 'pacemaker/cluster.@0@.in'.format(tool),
      output: '@0@-nodes.@1@'.format(layout['nodes'], tool),
      configuration: layout, install_dir: get_option('datadir') / 'enq/pacemaker')
  endforeach
endforeach
