# These loops are themselves what is timed.
bench_loops = static_library('bench-loops', 'ours/loops.cpp', dependencies: mt_dep, override_options: ['optimization=3'])

bench = executable(
  'mt-bench',
  files(
    'ours/analysis.cpp',
    'ours/cliffs.cpp',
    'ours/gradients.cpp',
    'ours/headline.cpp',
    'ours/inputs.cpp',
    'ours/jobs.cpp',
    'ours/limits.cpp',
    'ours/measure.cpp',
    'ours/more.cpp',
    'ours/more_cliffs.cpp',
    'ours/padding.cpp',
    'ours/python.cpp',
    'ours/server.cpp',
  ),
  include_directories: '../../docs/examples',  # for the manual's encoder
  cpp_args: has_cuda ? ['-DMT_BENCH_CUDA'] : [],
  link_with: bench_loops,
  dependencies: [mt_dep, openmp_dep, cuda_runtime_dep],
  # What is timed is in the library, so this only has to compile quickly.
  override_options: ['optimization=1'],
)

shared_module(
  'xtensor-peer',
  files('peers/xtensor.cpp'),
  cpp_args: ['-DXTENSOR_USE_XSIMD', '-DXTENSOR_USE_OPENMP', cpp.get_supported_arguments('-march=native'), avx512_quiet_args],
  dependencies: [xtensor_dep, xsimd_dep, openmp_dep],
  name_prefix: '',
  name_suffix: 'so',
  build_by_default: false,
)

test('benchmark driver', python, args: files('test_bench.py'))
