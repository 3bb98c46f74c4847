ctl_sources += files('certificates.c', 'daemons.c', 'findings.c', 'health.c', 'survival.c',
  'workload.c')
