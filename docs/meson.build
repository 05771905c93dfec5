subdir('demo')
test('demo', find_program('../tests/docs/test_demo.py'), args: [demo, netcdf_dep.found() ? '--netcdf' : []], suite: 'docs')

examples = executable(
  'mt-examples',
  'examples/analysis.cpp',
  'examples/cuda.cpp',
  'examples/distributions.cpp',
  'examples/elements.cpp',
  'examples/elementwise.cpp',
  'examples/filters.cpp',
  'examples/fuse.cpp',
  'examples/gradients.cpp',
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
  'examples/series.cpp',
  'examples/tensors.cpp',
  'examples/training.cpp',
  'examples/windows.cpp',
  'examples/xtensor.cpp',
  dlpack_dep.found() ? 'examples/dlpack.cpp' : [],
  cpp.has_header('format') ? 'examples/format.cpp' : [],
  cpp_pch: 'examples/pch/examples.hpp',
  dependencies: [mt_dep, dlpack_dep, doctest_dep, xtensor_dep],
  implicit_include_directories: false,
  override_options: ['optimization=0'],  # they run for milliseconds, and compile in half the time
)

test('examples', examples, suite: 'docs')

eigen_dep = dependency('eigen3', method: 'pkg-config', include_type: 'system', required: false)
if eigen_dep.found()
  # mdspan has no file for pkg-config, so it is looked for beside Eigen too.
  beside_eigen = '-isystem' + (eigen_dep.get_variable('prefix') / 'include')
  eigen_example = executable(
    'eigen-example',
    'examples/eigen.cpp',
    cpp.has_header('experimental/mdspan', args: beside_eigen) ? 'examples/mdspan.cpp' : [],
    cpp_args: [beside_eigen, '-DEIGEN_DONT_VECTORIZE'],  # which compiles sooner
    dependencies: [mt_dep, doctest_dep, eigen_dep],
    implicit_include_directories: false,
    override_options: ['optimization=0'],
  )
  test('eigen', eigen_example, suite: 'docs')
endif
