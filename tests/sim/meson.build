simulator_dependencies = [headers['tests'], server_core, replicator_core, client_core]
simulator = declare_dependency(
  link_with: static_library('simulator',
    'world/arbiter.c', 'world/chance.c', 'world/cluster.c', 'world/network.c', 'world/process.c',
    'world/replicator_program.c', 'world/server_program.c', 'world/timeline.c', 'world/trace.c',
    'application.c', 'checker.c', 'faults.c', 'operator.c', 'seed.c', 'simulation.c', 'workload.c',
    memory_disk_sources,
    dependencies: simulator_dependencies),
  dependencies: simulator_dependencies)

enq_sim = executable('enq-sim', 'main.c', dependencies: simulator)
test('seeds', enq_sim, args: get_option('b_sanitize') == 'none' ? '3000' : '300',
  suite: 'unit', timeout: 300)

test('stories',
  executable('test-stories', 'stories/story.c', 'stories/test_adopting.c',
    'stories/test_arbiter.c', 'stories/test_granting.c', 'stories/test_replay.c',
    'stories/test_stopping.c',
    dependencies: [simulator, criterion]),
  suite: 'unit', timeout: 300)

# Known faults: each story ends with the right behaviour, which the cores do not have yet.
test_stalls = executable('test-stalls', 'stories/story.c', 'stories/test_stalls.c',
  dependencies: [simulator, criterion])
foreach story : [
  'service_returns_after_a_recovery_whose_answer_is_held_up',
  'service_returns_after_a_recovery_whose_server_crashes',
  'service_returns_after_a_recovery_whose_replica_crashes',
  'service_returns_after_a_recovery_whose_swap_is_learnt_late',
  'service_returns_after_an_unfinished_recovery_without_an_arbiter',
]
  test(story, test_stalls, args: ['--filter', 'stalls/' + story], should_fail: true,
    suite: 'unit', timeout: 300)
endforeach
# These pass. They take the same steps, so they fail if a step breaks before the stall.
test('a server that adopts by itself does not stall', test_stalls,
  args: ['--filter', 'stalls/a_server_that_adopts_by_itself_*'], suite: 'unit', timeout: 300)

test('planted bugs still apply', find_program('plant-bugs'), args: '--check', suite: 'unit')
