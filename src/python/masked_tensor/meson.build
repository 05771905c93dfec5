python_module = python_installation.extension_module(
  '_core',
  binding_sources,
  # The domain keeps its classes and its settings apart from those of other modules that use nanobind.
  cpp_args: library_args + '-DNB_DOMAIN=masked_tensor',
  cpp_pch: '../pch/bindings.hpp',
  include_directories: private_includes,
  link_with: [core_library, cuda_libraries],
  dependencies: [nanobind_dep, miniz_dep, openmp_dep, cuda_runtime_dep],
  link_args: cpp.get_supported_link_arguments('-Wl,--version-script=' + binding_exports),
  link_depends: binding_exports,
  # The work is in the library, so this is built for size and to compile quickly.
  override_options: ['optimization=s'],
  subdir: 'masked_tensor',
  install: true,
  install_rpath: miniz_folder,
  install_tag: 'python-runtime',
)

python_stubs = custom_target(
  output: '_core.pyi',
  command: [python_installation, '-m', 'nanobind.stubgen', '-q', '-P', '-m', '_core', '-i', '@OUTDIR@', '-o', '@OUTPUT@'],
  depends: python_module,
  install: true,
  install_dir: python_installation.get_install_dir() / 'masked_tensor',
  install_tag: 'python-runtime',
)

python_sources = files(
  '__init__.py',
  '_accumulator.py',
  '_bridge.py',
  '_creation.py',
  '_dask.py',
  '_distributed.py',
  '_elementwise.py',
  '_errors.py',
  '_exporting.py',
  '_gradients.py',
  '_hooks.py',
  '_importing.py',
  '_indexing.py',
  '_manipulation.py',
  '_numpy.py',
  '_numpy_functions.py',
  '_products.py',
  '_searching.py',
  '_statistics.py',
  '_tensor.py',
  '_types.py',
  '_xarray.py',
  'py.typed',
)
python_installation.install_sources(python_sources, subdir: 'masked_tensor')

# With these copies the whole package can be imported from the build folder.
python_package = [python_module, python_stubs]
foreach source : python_sources
  python_package += fs.copyfile(source)
endforeach
alias_target('python', python_package)
