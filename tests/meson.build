criterion = dependency('criterion', required: false)
if not (get_option('tests') and criterion.found())
  subdir_done()
endif

criterion = declare_dependency(dependencies: [criterion, headers['tests'], without_lto])

# Criterion takes a leak in a test for a pass unless ASan aborts. Its own runner leaks when tests
# with timeouts run side by side; Meson runs the programs side by side instead.
add_test_setup('default', is_default: true,
  env: {'ASAN_OPTIONS': 'abort_on_error=1', 'CRITERION_JOBS': '1'})

subdir('unit')
subdir('sim')
subdir('scenario')
subdir('fuzz')
subdir('bench')
subdir('cluster')
