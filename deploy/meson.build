subdir('enqctl')
subdir('cluster')
