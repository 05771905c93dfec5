# What differential.py imports. It is no Meson test, as it needs a Python with PyTorch and the other peers.
if not has_python
  subdir_done()
endif

netcdf_reader = []
if netcdf_dep.found()
  netcdf_reader = python_installation.extension_module(
    'netcdf_reader',
    'netcdf_reader.cpp',
    dependencies: [mt_dep, nanobind_dep, netcdf_dep],
    override_options: ['optimization=0'],
    build_by_default: false,
  )
endif
alias_target('differential', python_package, netcdf_reader)
