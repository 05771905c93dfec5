# netCDF does not free all of its memory, which a sanitizer would report.
demo_netcdf_dep = dependency(
  get_option('b_sanitize') == 'none' ? 'netcdf' : '',
  method: 'pkg-config',
  include_type: 'system',
  required: false,
)
demo = executable(
  'mt-demo',
  'demo.cpp',
  'picture.cpp',
  cpp_args: demo_netcdf_dep.found() ? ['-DMT_HAS_NETCDF'] : [],
  dependencies: [mt_dep, miniz_dep, demo_netcdf_dep],
)
