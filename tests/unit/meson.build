foreach area : ['table', 'files', 'runtime', 'client', 'inspect', 'core', 'enqctl']
  subdir(area)
endforeach
