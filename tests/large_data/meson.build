test_sources += files('../../docs/examples/scale.cpp', 'accumulating.cpp', 'mapping.cpp', 'ranks.cpp')

large_data_includes = include_directories('..')
large_data_args = test_args + ['-DDOCTEST_CONFIG_SUPER_FAST_ASSERTS']
file_bytes = static_library(
  'file-bytes',
  '../io/bytes.cpp',
  cpp_args: large_data_args,
  dependencies: [mt_dep.partial_dependency(includes: true), doctest_dep],
  override_options: ['optimization=0'],
  build_by_default: false,
)

# A sanitizer's own memory is over any cap, and MPI and netCDF do not free all of theirs.
netcdf_dep = dependency('', required: false)
if get_option('b_sanitize') != 'none'
  subdir_done()
endif

if host_machine.system() == 'linux'
  capped = executable(
    'capped',
    'capped.cpp',
    cpp_args: large_data_args,
    include_directories: large_data_includes,
    link_with: file_bytes,
    dependencies: [mt_dep, doctest_dep],
    override_options: ['optimization=0'],
  )
  test('capped', capped, suite: 'large-data', env: {'OMP_WAIT_POLICY': 'passive'}, timeout: 120)
endif

mpi_dep = dependency('mpi', language: 'cpp', include_type: 'system', required: false)
mpi_folders = mpi_dep.type_name() == 'pkgconfig' ? [mpi_dep.get_variable('prefix') / 'bin'] : []
mpirun = find_program('mpirun', dirs: mpi_folders, required: false)
if mpi_dep.found() and mpirun.found()
  mpi_tests = executable(
    'mpi-tests',
    'mpi.cpp',
    cpp_args: large_data_args,
    include_directories: large_data_includes,
    link_with: [harness, file_bytes],
    dependencies: [mt_dep, doctest_dep, mpi_dep],
    override_options: ['optimization=0'],
  )
  mpi_environment = {
    'OMP_NUM_THREADS': '1',
    # Shared memory only, whatever network the machine has.
    'UCX_TLS': 'self,sm',
    'OMPI_MCA_pml': 'ob1',
    'OMPI_MCA_btl': 'self,vader',
    # Open MPI 4 and 5 must be allowed to run in a container with few cores.
    'OMPI_ALLOW_RUN_AS_ROOT': '1',
    'OMPI_ALLOW_RUN_AS_ROOT_CONFIRM': '1',
    'OMPI_MCA_rmaps_base_oversubscribe': '1',
    'PRTE_MCA_rmaps_default_mapping_policy': ':oversubscribe',
  }
  foreach ranks : ['1', '2', '4']
    launch = ['-n', ranks, mpi_tests, ranks]
    test('mpi-' + ranks, mpirun, args: launch, suite: 'large-data', env: mpi_environment, timeout: 300)
  endforeach
endif

netcdf_dep = dependency('netcdf', method: 'pkg-config', include_type: 'system', required: false)
if netcdf_dep.found()
  netcdf_tests = executable(
    'netcdf-tests',
    files('../../docs/examples/netcdf.cpp', '../io/netcdf_files.cpp', '../io/netcdf_values.cpp'),
    cpp_args: large_data_args,
    include_directories: large_data_includes,
    link_with: [harness, file_bytes],
    dependencies: [mt_dep, doctest_dep, netcdf_dep],
    override_options: ['optimization=0'],
  )
  test('netcdf', netcdf_tests, suite: 'large-data', env: {'OMP_WAIT_POLICY': 'passive'}, timeout: 120)
endif
