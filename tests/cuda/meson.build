# The suite again, with its tensors on a device. `streams.cpp` uses the CUDA runtime itself, as a user's program would.
suite_objects = suite.extract_all_objects(recursive: false)
device_test_args = ['-DDOCTEST_CONFIG_SUPER_FAST_ASSERTS']
user_kernel_args = device_test_args + (dlpack_dep.found() ? ['-DMT_HAS_DLPACK'] : [])

test('gpu driver', python, args: [files('test_gpu.py'), 'Driver'], timeout: 120)

if has_cuda
  # As a user would compile them: with nvcc's own rounding, and for one architecture.
  user_kernels = static_library(
    'user-kernels',
    map_kernel_tests,
    include_directories: [public_includes, include_directories('..')],
    dependencies: [dlpack_dep, doctest_dep],
    cuda_args: [
      user_kernel_args,
      '--extended-lambda',
      '-arch=sm_' + get_option('gpu_architectures')[0],
      '-Xptxas=-warn-spills,-warn-lmem-usage',
      get_option('werror') ? '-Werror=all-warnings' : [],
    ],
    override_options: ['cuda_std=c++20', 'debug=false', 'optimization=plain', 'b_sanitize=none'],
  )
  gpu_suite = executable(
    'suite-gpu',
    files('large.cpp', 'streams.cpp'),
    dlpack_stream_tests,
    objects: suite_objects,
    link_whole: user_kernels,
    link_with: harness,
    link_language: 'cpp',
    include_directories: '..',
    dependencies: [mt_dep, dlpack_dep, doctest_dep, miniz_dep, cuda_runtime_dep],
    cpp_args: device_test_args,
    override_options: ['optimization=0'],
  )
  test('gpu', gpu_suite, suite: 'gpu', env: {'MT_TEST_DEVICE': 'cuda:0'}, timeout: 900)
  test('nvcc', gpu_suite, args: '-ts=map kernels', env: {'OMP_WAIT_POLICY': 'passive'})
endif

if not has_simt
  subdir_done()
endif

# Meson takes the language from the suffix, so the host compiler gets each .cu file through one that includes it.
simulated_sources = []
foreach source : cuda_kernel_sources
  name = fs.name(source)
  path = 'cuda' / fs.name(fs.parent(source)) / name
  simulated_sources += configure_file(input: 'kernel.cpp.in', output: name + '.cpp', configuration: {'PATH': path})
endforeach

# As for the CPU's kernels, these checks would keep every packet out of registers and take minutes to compile.
simulated_sanitizer_args = []
if get_option('b_sanitize') != 'none'
  simulated_sanitizer_args = ['-fno-sanitize-address-use-after-scope', '-fno-sanitize=null,object-size,pointer-overflow,vptr']
endif

simulated_kernels = static_library(
  'simulated-kernels',
  simulated_sources,
  'cublas_stand_in.cpp',
  cpp_args: simt_kernel_args + rounding_args + simulated_sanitizer_args,
  cpp_pch: 'pch/simulated.hpp',
  include_directories: cuda_includes,
  dependencies: simt_dep.partial_dependency(compile_args: true, includes: true),
  override_options: ['b_ndebug=false', 'optimization=1'],
  build_by_default: false,
)

simulated_user_kernels = static_library(
  'simulated-user-kernels',
  simulated_map_kernel_tests,
  cpp_args: simt_kernel_args + simulated_sanitizer_args + user_kernel_args,
  include_directories: public_includes,
  dependencies: [simt_dep.partial_dependency(compile_args: true, includes: true), dlpack_dep, doctest_dep],
  override_options: ['optimization=1'],
  build_by_default: false,
)

simulated_host = static_library(
  'simulated-host',
  cuda_host_sources,
  include_directories: cuda_includes,
  dependencies: simt_toolkit_dep,
  override_options: ['b_ndebug=false', 'optimization=1'],
  build_by_default: false,
)

simulated_suite = executable(
  'suite-simt',
  files('cublas.cpp', 'large.cpp', 'laws.cpp', 'runtime.cpp', 'streams.cpp'),
  dlpack_stream_tests,
  objects: suite_objects,
  link_whole: simulated_user_kernels,
  link_with: [harness, core_library, simulated_host, simulated_kernels],
  include_directories: [public_includes, include_directories('..')],
  dependencies: [simt_dep, dlpack_dep, doctest_dep, miniz_dep, openmp_dep],
  cpp_args: device_test_args,
  override_options: ['optimization=0'],
  build_by_default: false,
)

test(
  'simulated-without-pools',
  simulated_suite,
  args: '-tc=without memory pools*,borrowed memory is read*,5: *',
  suite: 'cuda',
  env: {'MT_TEST_DEVICE': 'cuda:0', 'MT_SIMT_NO_POOLS': '1', 'MT_TEST_SCALE': '0', 'OMP_WAIT_POLICY': 'passive'},
  timeout: 120,
)
test(
  'simulated-fault',
  python,
  args: [files('test_gpu.py'), 'Fault'],
  depends: simulated_suite,
  suite: 'cuda',
  env: {'MT_TEST_DEVICE': 'cuda:0', 'MT_SUITE': simulated_suite.full_path()},
)

# The second device, so that code which assumes the first one fails.
simulated_environment = {'MT_TEST_DEVICE': 'cuda:1', 'OMP_WAIT_POLICY': 'passive'}
if get_option('b_sanitize') != 'none'
  # Under ASan each wait of a simulated thread costs five times as much, and the large cases add no new paths.
  simulated_environment += {'MT_TEST_SCALE': '0'}
endif
# A process for each family, so that they run side by side. The families are the folders of src/cpu.
list_folders = 'import os, sys; print(*sorted(each.name for each in os.scandir(sys.argv[1]) if each.is_dir()))'
foreach family : run_command(python, '-c', list_folders, meson.project_source_root() / 'src/cpu', check: true).stdout().split()
  family_environment = simulated_environment + {'MT_TEST_FAMILY': family}
  test('simulated-' + family, simulated_suite, suite: 'cuda', env: family_environment, timeout: 1200)
endforeach
