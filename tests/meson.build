criterion = dependency('criterion', required: false)
if not (get_option('tests') and criterion.found())
  subdir_done()
endif

subdir('unit')
subdir('sim')
subdir('fuzz')
subdir('bench')
subdir('cluster')
