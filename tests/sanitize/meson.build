# The suite under ASan and UBSan, on the CPU and with assertions on. The library is built again, for one instruction set,
# but nearly all of the suite's objects are those of the ordinary build.
sanitizers = '-fsanitize=address,undefined'
if get_option('b_sanitize') != 'none' or get_option('b_coverage') or not cpp.has_link_argument(sanitizers)
  subdir_done()
endif

sanitized_set = 'avx2' in instruction_sets ? 'avx2' : instruction_sets[0]
sanitizer_args = [sanitizers, '-fno-sanitize-recover=all', '-fno-omit-frame-pointer', '-g1']
sanitized_options = {
  'include_directories': private_includes,
  'gnu_symbol_visibility': 'inlineshidden',
  'override_options': ['b_lto=false', 'b_lundef=false', 'b_ndebug=false', 'optimization=1'],
  'build_by_default': false,
}

sanitized_kernels = static_library(
  'sanitized-kernels',
  cpu_kernel_sources,
  kwargs: sanitized_options,
  cpp_args: [
    kernel_args,
    instruction_set_flags[sanitized_set],
    '-DMT_ISA=' + sanitized_set,
    sanitizer_args,
    cpp.get_supported_arguments(kernel_sanitizer_args),
  ],
  cpp_pch: '../../src/cpu/runtime/kernels/pch/kernel_headers.hpp',
  dependencies: xsimd_dep.partial_dependency(compile_args: true, includes: true),
  pic: true,
)

sanitized_library = shared_library(
  'sanitized',
  library_sources,
  '../../cuda/runtime/absent.cpp',
  kwargs: sanitized_options,
  cpp_args: [library_args, '-DMT_HAS_' + sanitized_set.to_upper(), sanitizer_args],
  cpp_pch: '../../src/pch/standard.hpp',
  dependencies: [miniz_dep, openmp_dep, blas_dep],
  link_whole: sanitized_kernels,
  link_args: sanitizers,
)

sanitized_suite = executable(
  'suite-sanitized',
  header_test_sources,
  objects: suite.extract_objects(table_sources, test_sources),
  cpp_args: [sanitizer_args, test_sanitizer_args, '-DDOCTEST_CONFIG_SUPER_FAST_ASSERTS'],
  include_directories: [public_includes, include_directories('..')],
  dependencies: [doctest_dep, xtensor_dep, miniz_dep, dlpack_dep],
  link_with: [harness, sanitized_library],
  link_args: sanitizers,
  override_options: ['optimization=0'],
  build_by_default: false,
)
test('sanitized', sanitized_suite, suite: 'sanitize', env: suite_environment + {'OMP_STACKSIZE': '8M'}, timeout: 1800)
