private_includes = [public_includes, include_directories('.')]

# No contraction into fused multiply-adds, so that instruction sets round alike unless a kernel asks for one.
rounding_args = ['-ffp-contract=off']
library_args = rounding_args + ['-DMT_VERSION="@0@"'.format(meson.project_version())]

# Any call must fit on a stack of 128 KiB, so large arrays belong in scratch. A sanitizer pads its frames.
frame_args = get_option('b_sanitize') == 'none' ? cpp.get_supported_arguments('-Wframe-larger-than=32768') : []

subdir('cpu')

library_sources = cpu_sources + files(
  'accumulator/accumulator.cpp',
  'accumulator/outline.cpp',
  'accumulator/ranks.cpp',
  'accumulator/statistics.cpp',
  'core/fail.cpp',
  'core/host_allocator.cpp',
  'core/invariant.cpp',
  'core/layout.cpp',
  'core/loop.cpp',
  'core/shape.cpp',
  'core/storage.cpp',
  'core/tensor.cpp',
  'exchange/loans.cpp',
  'io/input_file.cpp',
  'io/load.cpp',
  'io/memory_map.cpp',
  'io/npy_header.cpp',
  'io/npy_type.cpp',
  'io/number_text.cpp',
  'io/print.cpp',
  'io/replacement.cpp',
  'io/save.cpp',
  'io/zip_reader.cpp',
  'io/zip_writer.cpp',
  'ops/access.cpp',
  'ops/attention.cpp',
  'ops/convolution.cpp',
  'ops/create.cpp',
  'ops/elementwise.cpp',
  'ops/equality.cpp',
  'ops/groups.cpp',
  'ops/indexing.cpp',
  'ops/literal.cpp',
  'ops/map.cpp',
  'ops/masks.cpp',
  'ops/matmul.cpp',
  'ops/matrices.cpp',
  'ops/moments.cpp',
  'ops/operands.cpp',
  'ops/order.cpp',
  'ops/plane_maps.cpp',
  'ops/planes.cpp',
  'ops/pooling.cpp',
  'ops/reductions.cpp',
  'ops/rolling.cpp',
  'ops/runtime.cpp',
  'ops/sampling.cpp',
  'ops/scans.cpp',
  'ops/selection.cpp',
  'ops/sliding.cpp',
  'ops/stacking.cpp',
  'ops/value.cpp',
  'ops/views.cpp',
  'ops/window_geometry.cpp',
  'ops/windows.cpp',
)

# All but the CUDA back end, of which there are three: the real one, its absence, and the tests' simulation.
core_library = static_library(
  'core',
  library_sources,
  cpp_args: library_args + instruction_set_args + frame_args,
  cpp_pch: 'pch/standard.hpp',
  include_directories: private_includes,
  dependencies: [miniz_dep, openmp_dep, blas_dep],
  link_whole: kernel_libraries,
  gnu_symbol_visibility: 'inlineshidden',
  pic: true,
)
