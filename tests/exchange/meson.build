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

# Python cannot load a library that needs a sanitizer's runtime.
if get_option('b_sanitize') == 'none'
  bridge = shared_module(
    'bridge',
    'bridge.cpp',
    dependencies: [mt_dep, dlpack_dep],
    override_options: ['optimization=0'],
  )
  foreach framework : ['numpy', 'torch']
    test(framework, python, args: [files('frameworks.py'), framework, bridge], timeout: 120)
  endforeach
  if get_option('default_library') != 'static'
    libtorch_files = files('libtorch.py', '../../docs/examples/libtorch.cpp')
    test('libtorch', python, args: [libtorch_files, headers, mt_library, cpp.cmd_array()], timeout: 300)
  endif
endif
