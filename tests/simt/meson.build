# The SIMT simulator. Where `has_simt`, it gives `simt_dep`, to link once into a program, and `simt_kernel_args`, for
# files with kernels.
simt_option = get_option('simt').require(
  cpp.get_id() == 'gcc' and host_machine.system() == 'linux',
  error_message: 'the simulator needs GCC on Linux',
)
simt_toolkit_dep = dependency('cuda', version: '>=12', include_type: 'system', required: simt_option)

simt_boost_dep = dependency('boost', modules: ['context'], include_type: 'system', required: false)
if not simt_boost_dep.found()
  # conda-forge's Boost has no pkg-config file, but lies beside its doctest.
  simt_prefix = doctest_dep.get_variable(pkgconfig: 'prefix', default_value: '/usr')
  simt_boost_dep = cpp.find_library('boost_context', dirs: simt_prefix / 'lib', required: simt_option)
  if simt_boost_dep.found()
    simt_boost_dep = declare_dependency(compile_args: '-isystem' + simt_prefix / 'include', dependencies: simt_boost_dep)
  endif
endif

has_simt = simt_toolkit_dep.found() and simt_boost_dep.found()
has_simt = has_simt and cpp.has_header('cublas_v2.h', dependencies: simt_toolkit_dep, required: simt_option)
if not has_simt
  subdir_done()
endif

# Headers only: the simulator takes the place of libcudart.
simt_toolkit_dep = simt_toolkit_dep.partial_dependency(compile_args: true, includes: true)

simt_sources = files(
  'fiber.cpp',
  'memory.cpp',
  'races.cpp',
  'report.cpp',
  'runtime.cpp',
  'runtime_copies.cpp',
  'runtime_devices.cpp',
  'runtime_memory.cpp',
  'runtime_streams.cpp',
  'scheduler.cpp',
  'shared_memory.cpp',
  'warp.cpp',
)

# Kernels pun types through packets, and `#pragma unroll` is nvcc's.
simt_kernel_args = ['-DMT_SIMT_EXECUTOR', '-fno-strict-aliasing', '-Wno-unknown-pragmas']
simt_link_args = []
if get_option('b_sanitize').contains('address')
  simt_kernel_args += ['-fsanitize=alignment,bounds', '-fno-sanitize-recover=alignment,bounds']
  simt_link_args += '-fsanitize=alignment,bounds'
else
  simt_sources += files('hooks.cpp')
  # For the compiler alone, so that libtsan is never linked. Atomic counters keep gcov out of the checks.
  simt_kernel_args += ['-DMT_SIMT_CHECK', '-fsanitize=thread', '-fprofile-update=atomic']
  simt_kernel_args += ['-fsanitize=alignment', '-fno-sanitize-recover=alignment']
  # Spare each function two calls, and keep the optimiser from adding loads that the source does not make.
  simt_kernel_args += cpp.get_supported_arguments(
    '--param=tsan-instrument-func-entry-exit=0',
    '-fno-hoist-adjacent-loads',
  )
endif

simt_includes = include_directories('..')
simt_library = static_library(
  'simt',
  simt_sources,
  include_directories: simt_includes,
  implicit_include_directories: false,
  dependencies: [simt_toolkit_dep, simt_boost_dep, dependency('threads'), dependency('dl')],
  # Link-time optimisation would see that threadIdx is not constant after all.
  override_options: ['optimization=3', 'b_coverage=false', 'b_lto=false'],
  build_by_default: false,
)

simt_dep = declare_dependency(
  link_with: simt_library,
  link_args: simt_link_args,
  include_directories: simt_includes,
  dependencies: simt_toolkit_dep,
)

simt_tests = executable(
  'simt-tests',
  files(
    'tests/atomics.cpp',
    'tests/built_ins.cpp',
    'tests/harness.cpp',
    'tests/memory_bugs.cpp',
    'tests/runtime.cpp',
    'tests/streams.cpp',
    'tests/thread_bugs.cpp',
  ),
  dependencies: [simt_dep, doctest_dep, dependency('threads')],
  cpp_args: simt_kernel_args + '-DDOCTEST_CONFIG_SUPER_FAST_ASSERTS',
  override_options: ['optimization=1'],
  build_by_default: false,
)
test('simt', simt_tests, suite: 'cuda', timeout: 120)
test('simt-without-keys', simt_tests, suite: 'cuda', env: {'MT_SIMT_NO_KEYS': '1', 'MT_SIMT_SEED': '2'}, timeout: 120)
