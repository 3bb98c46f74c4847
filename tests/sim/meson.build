simulator_dependencies = [
  headers['tests'], without_lto, server_core, replicator_core, client_core, grpc,
]
simulator = declare_dependency(
  link_with: static_library('simulator',
    'world/arbiter.c', 'world/chance.c', 'world/cluster.c', 'world/effort.c', 'world/network.c',
    'world/process.c', 'world/replicator_program.c', 'world/server_program.c', 'world/timeline.c',
    'world/tampering.c', 'world/trace.c',
    'application.c', 'audit.c', 'checker.c', 'faults.c', 'grants.c', 'hoard.c', 'keys.c',
    'notices.c', 'operator.c', 'seed.c', 'simulation.c', 'trials.c', 'workload.c',
    'callers.c', 'tenures.c',
    memory_disk_sources,
    dependencies: simulator_dependencies),
  dependencies: simulator_dependencies)

enq_sim = executable('enq-sim', 'main.c', dependencies: simulator)
test('seeds', enq_sim, args: get_option('b_sanitize') == 'none' ? '3000' : '300',
  suite: 'unit', timeout: 300)

test('stories',
  executable('test-stories', 'stories/story.c', 'stories/test_adopting.c',
    'stories/test_arbiter.c', 'stories/test_disks.c', 'stories/test_durability.c',
    'stories/test_granting.c', 'stories/test_moving.c',
    'stories/test_patience.c', 'stories/test_recovery.c', 'stories/test_replay.c',
    'stories/test_slow_work.c',
    'stories/test_stalls.c', 'stories/test_stopping.c', 'stories/test_warm_standby.c',
    'stories/test_migrating.c', 'stories/test_strangers.c',
    dependencies: [simulator, criterion]),
  suite: 'unit', timeout: 300)

test('planted bugs still apply', find_program('plant-bugs'), args: '--check', suite: 'unit')
