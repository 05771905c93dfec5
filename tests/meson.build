python = find_program('python3')
headers = meson.project_source_root() / 'include'

# These checks find nothing in code that only calls the library, and take a seventh of a sanitized build's time.
test_sanitizer_args = ['-fno-sanitize=alignment,null,pointer-overflow,vptr']
test_args = get_option('b_sanitize') == 'none' ? [] : test_sanitizer_args

# The loops over elements are optimised, and the rest, which is mostly templates that run once, is not.
harness = static_library(
  'harness',
  files(
    'reference/array.cpp',
    'reference/distributions.cpp',
    'reference/elementwise.cpp',
    'reference/filters.cpp',
    'reference/groups.cpp',
    'reference/indexing.cpp',
    'reference/moments.cpp',
    'reference/moves.cpp',
    'reference/order.cpp',
    'reference/products.cpp',
    'reference/random.cpp',
    'reference/reductions.cpp',
    'reference/sampling.cpp',
    'reference/scans.cpp',
    'reference/series.cpp',
    'reference/types.cpp',
    'reference/windows.cpp',
    'support/child.cpp',
    'support/placement.cpp',
    'support/settings.cpp',
    'support/small_stack.cpp',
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
  'table/distributions.cpp',
  'table/filters.cpp',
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
  'table/rolling.cpp',
  'table/sampling.cpp',
  'table/scans.cpp',
  'table/selection.cpp',
  'table/series.cpp',
  'table/stacking.cpp',
  'table/table.cpp',
  'table/views.cpp',
  'table/windows.cpp',
  'table/writers.cpp',
)

test_sources = files(
  'io/archives.cpp',
  'io/bytes.cpp',
  'io/loading.cpp',
  'io/printing.cpp',
  'io/saving.cpp',
  'laws/chains.cpp',
  'laws/gradients.cpp',
  'laws/host.cpp',
  'laws/laws.cpp',
  'laws/programs.cpp',
  'laws/proportion.cpp',
  'laws/scale.cpp',
  'laws/sizes.cpp',
  'misuse/constraints.cpp',
  'unit/elementwise/division.cpp',
  'unit/elementwise/elementwise.cpp',
  'unit/elementwise/functions.cpp',
  'unit/elementwise/fuse.cpp',
  'unit/elementwise/slabs.cpp',
  'unit/elementwise/ulp.cpp',
  'unit/index/indexing.cpp',
  'unit/index/scatter.cpp',
  'unit/index/selection.cpp',
  'unit/linalg/attention.cpp',
  'unit/linalg/extremes.cpp',
  'unit/linalg/fits.cpp',
  'unit/linalg/gradients.cpp',
  'unit/linalg/padding.cpp',
  'unit/linalg/products.cpp',
  'unit/reduce/accuracy.cpp',
  'unit/reduce/covariance.cpp',
  'unit/reduce/extremes.cpp',
  'unit/reduce/groups.cpp',
  'unit/reduce/moments.cpp',
  'unit/reduce/reductions.cpp',
  'unit/runtime/creation.cpp',
  'unit/runtime/devices.cpp',
  'unit/runtime/guest.cpp',
  'unit/runtime/kernel_paths.cpp',
  'unit/runtime/known_faults.cpp',
  'unit/runtime/limits.cpp',
  'unit/runtime/sharing.cpp',
  'unit/runtime/stack.cpp',
  'unit/runtime/tensor.cpp',
  'unit/runtime/type_rules.cpp',
  'unit/runtime/views.cpp',
  'unit/runtime/writes.cpp',
  'unit/scan/extremes.cpp',
  'unit/scan/scans.cpp',
  'unit/scan/series.cpp',
  'unit/sort/distributions.cpp',
  'unit/sort/order.cpp',
  'unit/sort/sampling.cpp',
  'unit/window/extremes.cpp',
  'unit/window/filters.cpp',
  'unit/window/gradients.cpp',
  'unit/window/pooling.cpp',
  'unit/window/rolling.cpp',
  'unit/window/windows.cpp',
)

# The tests of the public headers that have loops or objects of their own, which a sanitizer sees only if it compiles the test.
header_test_sources = files(
  'unit/elementwise/map.cpp',
  'unit/runtime/elements.cpp',
  'unit/runtime/gradients.cpp',
  'unit/runtime/vocabulary.cpp',
  'xtensor/exchange.cpp',
)

subdir('exchange')
subdir('large_data')
subdir('map')

suite = executable(
  'suite',
  table_sources,
  test_sources,
  header_test_sources,
  get_option('b_sanitize') == 'none' ? files('support/counted_new.cpp') : [],
  cpp_pch: 'pch/suite.hpp',
  link_with: harness,
  dependencies: [mt_dep, doctest_dep, xtensor_dep, miniz_dep],
  cpp_args: test_args + ['-DDOCTEST_CONFIG_SUPER_FAST_ASSERTS'],
  override_options: ['optimization=0'],
)

# The suite asks for more threads than a small machine has cores, where spinning threads would starve the others.
# Nor may the library then take fewer than it is asked to.
suite_environment = {'OMP_WAIT_POLICY': 'passive', 'OMP_DYNAMIC': 'false'}
# The stack that the manual promises to be enough. A sanitizer's frames are larger.
if get_option('b_sanitize') == 'none'
  suite_environment += {'OMP_STACKSIZE': '128K'}
endif

foreach name : instruction_sets
  test(name, suite, env: suite_environment + {'MT_ISA': name}, timeout: 900)
endforeach

if has_blas
  test('blas', suite, args: '-tc=large products*', env: suite_environment + {'MT_BLAS': '1'})
endif

test(
  'misuse',
  python,
  args: [files('misuse/messages.py'), headers, meson.get_compiler('cpp').cmd_array()],
  timeout: 300,
)

test('layers', python, args: files('layers.py'))
test('layer checker', python, args: files('test_layers.py'))

subdir('elements')
subdir('host')
subdir('docs')
subdir('sanitize')
subdir('release')
subdir('simt')
subdir('cuda')
subdir('python')
subdir('bench')
subdir('differential')
subdir('slow')

# Sanitizers and coverage add initialisers of their own.
nm = find_program('nm', required: false)
if nm.found() and get_option('b_sanitize') == 'none' and not get_option('b_coverage')
  test('symbols', python, args: [files('audit_symbols.py'), nm.full_path(), kernel_libraries])
endif

if nm.found() and get_option('default_library') != 'static' and host_machine.system() == 'linux'
  test(
    'exports',
    python,
    args: [files('install/exports.py'), nm.full_path(), mt_library, headers],
  )
endif
