# What `./dev test slow` runs. None of it is built by default, or is a test of Meson's.
if host_machine.system() != 'linux'
  subdir_done()
endif

slow_options = {
  'cpp_args': test_args + ['-DDOCTEST_CONFIG_SUPER_FAST_ASSERTS'],
  'include_directories': [public_includes, include_directories('..')],
  'build_by_default': false,
}
table_objects = suite.extract_objects(table_sources)

executable(
  'huge',
  'huge.cpp',
  kwargs: slow_options,
  objects: table_objects,
  link_with: [harness, file_bytes],
  dependencies: [mt_dep, doctest_dep],
  override_options: ['optimization=2'],
)

executable(
  'threads',
  files('steady_memory.cpp', 'threads.cpp'),
  kwargs: slow_options,
  objects: table_objects,
  link_with: [harness, file_bytes],
  dependencies: [mt_dep, doctest_dep, openmp_dep],
  override_options: ['optimization=0'],
)

faults = executable(
  'faults',
  files('faults.cpp', 'killed_save.cpp', 'shortage.cpp'),
  kwargs: slow_options,
  objects: table_objects,
  link_with: [harness, file_bytes],
  dependencies: [mt_dep, doctest_dep, openmp_dep],
  override_options: ['optimization=0'],
)

if has_simt
  executable(
    'faults-simt',
    kwargs: slow_options,
    objects: [table_objects, faults.extract_objects('faults.cpp', 'shortage.cpp')],
    link_with: [harness, file_bytes, core_library, simulated_host, simulated_kernels],
    link_language: 'cpp',
    dependencies: [simt_dep, miniz_dep, openmp_dep],
  )
endif

# Clang links the fuzzer, outside Meson. This is for the linter.
static_library('fuzz-files', 'fuzz_files.cpp', 'fuzz_miniz.cpp', kwargs: slow_options, dependencies: [doctest_dep, miniz_dep])
