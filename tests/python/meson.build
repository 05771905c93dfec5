if not has_python
  subdir_done()
endif

extensions = []
foreach name, source : {'fields': files('../../docs/examples/extension.cpp'), 'extension': files('extension.cpp')}
  extensions += python_installation.extension_module(
    name,
    source,
    dependencies: [mt_dep, nanobind_dep],
    override_options: ['optimization=0'],
    build_by_default: false,
  )
endforeach
alias_target('extensions', extensions)

python_environment = {
  'OMP_WAIT_POLICY': 'passive',
  'PYTHONPATH': meson.project_build_root() / 'src/python' + ':' + meson.current_build_dir(),
}

# In two halves, which run side by side.
foreach name, choice : {'package': 'not (test_xarray or test_dask)', 'xarray and dask': 'test_xarray or test_dask'}
  test(
    name,
    python_installation,
    args: ['-m', 'pytest', '-q', '-k', choice],
    workdir: meson.project_source_root(),
    depends: [python_package, extensions],
    env: python_environment,
    suite: 'python',
    timeout: 900,
  )
endforeach

if not has_simt
  subdir_done()
endif

simulated_module = python_installation.extension_module(
  '_core',
  objects: python_module.extract_all_objects(recursive: false),
  link_with: [core_library, simulated_host, simulated_kernels],
  dependencies: [nanobind_dep, simt_dep, miniz_dep, openmp_dep],
  build_by_default: false,
)
test(
  'simulated-python',
  python_installation,
  args: ['-m', 'pytest', '-q', '-m', 'any_device', '--hypothesis-profile=brief'],
  workdir: meson.project_source_root(),
  depends: [python_package, extensions, simulated_module],
  env: python_environment + {'MT_TEST_DEVICE': 'cuda:1', 'MT_TEST_NATIVE_MODULE': simulated_module.full_path()},
  suite: 'cuda',
  timeout: 900,
)
