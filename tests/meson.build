# These checks find nothing in code that only calls the library, and take a seventh of a sanitized build's time.
test_args = get_option('b_sanitize') == 'none' ? [] : ['-fno-sanitize=alignment,null,pointer-overflow,vptr']

# The loops over elements are optimised, and the rest, which is mostly templates that run once, is not.
harness = static_library(
  'harness',
  files(
    'reference/array.cpp',
    'reference/elementwise.cpp',
    'reference/groups.cpp',
    'reference/indexing.cpp',
    'reference/moments.cpp',
    'reference/moves.cpp',
    'reference/order.cpp',
    'reference/products.cpp',
    'reference/reductions.cpp',
    'reference/sampling.cpp',
    'reference/scans.cpp',
    'reference/types.cpp',
    'reference/windows.cpp',
    'support/placement.cpp',
    'support/settings.cpp',
    'support/snapshot.cpp',
    'table/draw.cpp',
  ),
  cpp_args: test_args + (get_option('b_sanitize').contains('thread') ? ['-fno-sanitize=thread'] : []),
  include_directories: public_includes,
  override_options: ['optimization=2'],
)

# The slow tests link these too.
table_sources = files(
  'laws/driver.cpp',
  'main.cpp',
  'table/arithmetic.cpp',
  'table/binary.cpp',
  'table/comparisons.cpp',
  'table/creation.cpp',
  'table/functions.cpp',
  'table/groups.cpp',
  'table/indexing.cpp',
  'table/masks.cpp',
  'table/mixed_types.cpp',
  'table/moments.cpp',
  'table/order.cpp',
  'table/products.cpp',
  'table/reductions.cpp',
  'table/region.cpp',
  'table/sampling.cpp',
  'table/scans.cpp',
  'table/selection.cpp',
  'table/stacking.cpp',
  'table/table.cpp',
  'table/views.cpp',
  'table/windows.cpp',
  'table/writers.cpp',
)

test_sources = files(
  'laws/chains.cpp',
  'laws/laws.cpp',
  'laws/sizes.cpp',
  'manual/accuracy.cpp',
  'manual/attention.cpp',
  'manual/creation.cpp',
  'manual/devices.cpp',
  'manual/elementwise.cpp',
  'manual/functions.cpp',
  'manual/groups.cpp',
  'manual/indexing.cpp',
  'manual/kernel_paths.cpp',
  'manual/known_faults.cpp',
  'manual/limits.cpp',
  'manual/moments.cpp',
  'manual/order.cpp',
  'manual/pooling.cpp',
  'manual/products.cpp',
  'manual/reductions.cpp',
  'manual/sampling.cpp',
  'manual/scans.cpp',
  'manual/selection.cpp',
  'manual/sharing.cpp',
  'manual/tensor.cpp',
  'manual/ulp.cpp',
  'manual/views.cpp',
  'manual/vocabulary.cpp',
  'manual/windows.cpp',
  'misuse/constraints.cpp',
)
subdir('exchange')
subdir('io')
subdir('scale')
subdir('xtensor')

suite = executable(
  'suite',
  table_sources,
  test_sources,
  cpp_pch: 'pch/suite.hpp',
  link_with: harness,
  dependencies: [mt_dep, doctest_dep, xtensor_dep, miniz_dep],
  cpp_args: test_args + ['-DDOCTEST_CONFIG_SUPER_FAST_ASSERTS'],
  override_options: ['optimization=0'],
)

foreach name : instruction_sets
  # The suite asks for more threads than a small machine has cores, where spinning threads would starve the others.
  test(name, suite, env: {'MT_ISA': name, 'OMP_WAIT_POLICY': 'passive'}, timeout: 900)
endforeach

if has_blas
  test('blas', suite, args: '-tc=large products*', env: {'MT_BLAS': '1', 'OMP_WAIT_POLICY': 'passive'})
endif

test(
  'misuse',
  find_program('python3'),
  args: [files('misuse/messages.py'), meson.project_source_root() / 'include', meson.get_compiler('cpp').cmd_array()],
  timeout: 300,
)

subdir('simt')
subdir('cuda')
subdir('bench')
subdir('differential')
subdir('slow')

# Sanitizers and coverage add initialisers of their own.
nm = find_program('nm', required: false)
if nm.found() and get_option('b_sanitize') == 'none' and not get_option('b_coverage')
  test('symbols', find_program('python3'), args: [files('audit_symbols.py'), nm.full_path(), kernel_libraries])
endif

if nm.found() and get_option('default_library') != 'static' and host_machine.system() == 'linux'
  test(
    'exports',
    find_program('python3'),
    args: [files('install/exports.py'), nm.full_path(), mt_library, meson.project_source_root() / 'include'],
  )
endif
