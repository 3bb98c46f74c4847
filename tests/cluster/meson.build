executable('cib_probe', 'cib_probe.c', dependencies: arbiters)
