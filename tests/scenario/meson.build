shared_module('slow_sync', 'slow_sync.c', override_options: ['b_sanitize=none'])
shared_module('shifted_clock', 'shifted_clock.c', override_options: ['b_sanitize=none'])
