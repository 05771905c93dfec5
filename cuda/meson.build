# The tests build these two lists again, for their simulator.
cuda_host_sources = files(
  'elementwise/user_function.cpp',
  'linalg/cublas.cpp',
  'runtime/allocator.cpp',
  'runtime/backend.cpp',
  'runtime/devices.cpp',
  'runtime/status.cpp',
  'runtime/streams.cpp',
)
cuda_kernel_sources = files(
  'elementwise/chain.cu',
  'elementwise/convert.cu',
  'elementwise/copy.cu',
  'elementwise/map.cu',
  'index/gather.cu',
  'index/scatter.cu',
  'index/scatter_reduce.cu',
  'index/select.cu',
  'linalg/attention.cu',
  'linalg/decoding.cu',
  'linalg/fit.cu',
  'linalg/matmul.cu',
  'linalg/matmul_mask.cu',
  'linalg/matmul_tiles.cu',
  'reduce/covariance.cu',
  'reduce/extremes.cu',
  'reduce/groups.cu',
  'reduce/membership.cu',
  'reduce/norms.cu',
  'reduce/totals.cu',
  'scan/interpolate.cu',
  'scan/scan.cu',
  'scan/softmax.cu',
  'sort/bins.cu',
  'sort/nucleus.cu',
  'sort/quantile.cu',
  'sort/sort.cu',
  'window/filter.cu',
  'window/fold.cu',
  'window/pool.cu',
  'window/rolling.cu',
  'window/unfold.cu',
)
cuda_includes = [private_includes, include_directories('..')]

# Declared in every build, so that the linter finds it.
cuda_libraries = static_library(
  'cuda-absent',
  'runtime/absent.cpp',
  include_directories: private_includes,
  gnu_symbol_visibility: 'inlineshidden',
  pic: true,
  build_by_default: false,
)

has_cuda = add_languages('cuda', required: get_option('cuda'), native: false)
if has_cuda
  is_recent = meson.get_compiler('cuda').version().version_compare('>=12')
  has_cuda = get_option('cuda').require(is_recent, error_message: 'it needs nvcc 12 or later').allowed()
endif
if has_cuda
  # With no modules named this is the static runtime, which starts on a machine that has no driver.
  cuda_runtime_dep = dependency('cuda', version: '>=12', include_type: 'system')
  # cuBLAS itself is only looked for when a program runs, but its header is a package apart from nvcc.
  has_header = cpp.has_header('cublas_v2.h', dependencies: cuda_runtime_dep)
  has_cuda = get_option('cuda').require(has_header, error_message: 'it needs cublas_v2.h, from libcublas-dev').allowed()
endif
if not has_cuda
  cuda_runtime_dep = []
  cuda_library_folders = []
  subdir_done()
endif

# The nvcc on the PATH may be a link or a wrapper, so ask it where its toolkit is.
nvcc = find_program('nvcc')
cuda_root = fs.parent(fs.parent(nvcc.full_path()))
foreach line : run_command(nvcc, '--dryrun', '-E', '-x', 'cu', '/dev/null', check: false).stderr().splitlines()
  if line.startswith('#$ TOP=')
    cuda_root = line.replace('#$ TOP=', '').replace('/bin/..', '')
  endif
endforeach
cuda_library_folders = [cuda_root / 'lib64', cuda_root / 'lib']

# No fused multiply-adds unless a kernel asks for one, as on the CPU. Never add --expt-relaxed-constexpr: with it nvcc
# drops the device code that calls a host function, and says nothing.
nvcc_args = ['--fmad=false', '-Xfatbin=-compress-all', '-Xcompiler=-ffp-contract=off', '-Xptxas=-warn-spills,-warn-lmem-usage']
# Meson does not pass gnu_symbol_visibility on to nvcc.
nvcc_args += '-Xcompiler=-fvisibility=hidden,-fvisibility-inlines-hidden'
if get_option('werror')
  nvcc_args += ['-Werror=all-warnings']
endif
foreach architecture : get_option('gpu_architectures')
  nvcc_args += '-gencode=arch=compute_@0@,code=sm_@0@'.format(architecture)
endforeach
nvcc_args += '-gencode=arch=compute_@0@,code=compute_@0@'.format(get_option('gpu_architectures')[-1])

cuda_libraries = [
  static_library(
    'cuda-host',
    cuda_host_sources,
    'linalg/cublas_library.cpp',
    cpp_args: '-DMT_CUDA_ROOT="@0@"'.format(cuda_root),
    include_directories: cuda_includes,
    dependencies: cuda_runtime_dep.partial_dependency(compile_args: true, includes: true),
    gnu_symbol_visibility: 'inlineshidden',
    pic: true,
  ),
  static_library(
    'cuda-kernels',
    cuda_kernel_sources,
    cuda_args: nvcc_args,
    include_directories: cuda_includes,
    # Unoptimised kernels keep their packets in local memory, and are many times slower.
    override_options: ['cuda_std=c++20', 'debug=false', 'optimization=3', 'b_sanitize=none'],
    pic: true,
  ),
]
