subdir('demo')
test('demo', find_program('../tests/docs/test_demo.py'), args: demo, suite: 'docs')

examples = executable(
  'mt-examples',
  'examples/cuda.cpp',
  'examples/elementwise.cpp',
  'examples/fuse.cpp',
  'examples/groups.cpp',
  'examples/indexing.cpp',
  'examples/main.cpp',
  'examples/map.cpp',
  'examples/models.cpp',
  'examples/moments.cpp',
  'examples/order.cpp',
  'examples/products.cpp',
  'examples/readme.cpp',
  'examples/recipes.cpp',
  'examples/reductions.cpp',
  'examples/runtime.cpp',
  'examples/scans.cpp',
  'examples/selection.cpp',
  'examples/semantics.cpp',
  'examples/tensors.cpp',
  'examples/windows.cpp',
  'examples/xtensor.cpp',
  dlpack_dep.found() ? 'examples/dlpack.cpp' : [],
  cpp_pch: 'examples/pch/examples.hpp',
  dependencies: [mt_dep, dlpack_dep, doctest_dep, xtensor_dep],
  implicit_include_directories: false,
  override_options: ['optimization=0'],  # they run for milliseconds, and compile in half the time
)

test('examples', examples, suite: 'docs')
