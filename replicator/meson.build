subdir('core')
subdir('daemon')
