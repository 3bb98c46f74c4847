shared_module('slow_sync', 'slow_sync.c', override_options: ['b_sanitize=none'])
