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

python_environment = environment({'OMP_WAIT_POLICY': 'passive'})
python_environment.prepend('PYTHONPATH', meson.project_build_root() / 'src/python', meson.current_build_dir())

# In two halves, which run side by side.
foreach name, choice : {'package': 'not (xarray or dask)', 'xarray and dask': 'xarray or dask'}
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
