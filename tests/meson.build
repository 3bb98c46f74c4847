criterion = dependency('criterion', required: false)
if not criterion.found()
  subdir_done()
endif

subdir('unit')
subdir('sim')
subdir('fuzz')
subdir('bench')
subdir('cluster')
