foreach area : ['table', 'files', 'runtime', 'client', 'inspect', 'core']
  subdir(area)
endforeach
