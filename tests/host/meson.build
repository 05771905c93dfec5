# A program of its own: it sets limits on its process, and has parts of the library that are not exported.
if get_option('b_sanitize') != 'none' or host_machine.system() != 'linux'
  subdir_done()
endif

sharing_the_machine = executable(
  'sharing-the-machine',
  files('../../src/core/process_limits.cpp', '../support/child.cpp', 'backoff.cpp', 'limits.cpp', 'openmp.cpp'),
  cpp_args: '-DDOCTEST_CONFIG_SUPER_FAST_ASSERTS',
  include_directories: [private_includes, include_directories('..')],
  link_with: file_bytes,
  dependencies: [mt_dep, doctest_dep, openmp_dep],
  override_options: ['optimization=0'],
)
test('sharing the machine', sharing_the_machine, env: {'OMP_NUM_THREADS': '3', 'OMP_WAIT_POLICY': 'passive'}, timeout: 300)
