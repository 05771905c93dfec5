test_sources += files('map_checks.cpp')

# For tests/cuda, which has the runtime and the compilers.
map_kernel_tests = files('map_kernels.cu')
simulated_map_kernel_tests = files('map_simulated.cpp')

if host_machine.cpu_family() == 'x86_64'
  test('vectorised', python, args: [files('vectorised.py'), headers, cpp.cmd_array()])
endif

foreach name, flags : {'map-speed': [], 'map-speed-native': ['-march=native', avx512_quiet_args]}
  executable(
    name,
    'map_speed.cpp',
    cpp_args: ['-DXTENSOR_USE_XSIMD', flags],
    include_directories: '..',
    dependencies: [mt_dep, xsimd_dep, xtensor_dep],
    build_by_default: false,
  )
endforeach
