demo = executable(
  'mt-demo',
  'demo.cpp',
  'picture.cpp',
  cpp_args: netcdf_dep.found() ? ['-DMT_HAS_NETCDF'] : [],
  dependencies: [mt_dep, miniz_dep, netcdf_dep],
)
