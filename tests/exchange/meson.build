# DLPack has no pkg-config file, but conda-forge's lies beside its doctest. Without it, these tests are left out.
if cpp.has_header_symbol('dlpack/dlpack.h', 'DLManagedTensorVersioned', dependencies: doctest_dep)
  dlpack_dep = declare_dependency(dependencies: doctest_dep)
else
  dlpack_dep = dependency('dlpack', method: 'pkg-config', include_type: 'system', required: false, allow_fallback: true)
endif

# For tests/cuda, which has the runtime and the compilers.
dlpack_stream_tests = []

if not dlpack_dep.found()
  subdir_done()
endif

header_test_sources += files('dlpack.cpp')
dlpack_stream_tests = files('dlpack_streams.cpp')

# The programs are built without a sanitizer's runtime.
if get_option('b_sanitize') == 'none' and get_option('default_library') != 'static'
  test('libtorch', python, args: [files('libtorch.py'), mt_library, cpp.cmd_array()], timeout: 300)
endif
