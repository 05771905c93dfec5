# What differential.py loads. It is no Meson test, as it needs a Python with NumPy and PyTorch.
shared_module(
  'differential',
  files(
    'analysis_calls.cpp',
    'axis_calls.cpp',
    'elementwise_calls.cpp',
    'module.cpp',
    'moving_calls.cpp',
    '../support/settings.cpp',
  ),
  name_prefix: '',
  include_directories: '..',
  cpp_args: netcdf_dep.found() ? ['-DMT_HAS_NETCDF'] : [],
  dependencies: [mt_dep, netcdf_dep],
  override_options: ['optimization=0'],
  build_by_default: false,
)
