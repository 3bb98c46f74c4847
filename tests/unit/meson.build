foreach area : ['table', 'files', 'runtime', 'client', 'inspect', 'core', 'enqctl']
  subdir(area)
endforeach

if get_option('b_sanitize').contains('address')
  test('a leak fails the run', executable('planted-leak', 'planted_leak.c', dependencies: criterion),
    suite: 'unit', should_fail: true)
endif
