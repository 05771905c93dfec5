# The package masked_tensor. meson-python builds it for pip, and `./dev test python` for its tests.
python_installation = import('python').find_installation(get_option('python'), modules: 'nanobind', pure: false)

# nanobind comes as sources, which its wheel holds.
nanobind_root = run_command(python_installation, '-c', 'import nanobind; print(nanobind.__path__[0])', check: true).stdout().strip()
nanobind_headers = declare_dependency(
  compile_args: ['-isystem' + nanobind_root / 'include', '-isystem' + nanobind_root / 'ext/robin_map/include'],
  dependencies: python_installation.dependency(include_type: 'system'),
)
nanobind_dep = declare_dependency(
  link_with: static_library(
    'nanobind',
    nanobind_root / 'src/nb_combined.cpp',
    cpp_args: ['-fno-strict-aliasing', '-DNB_COMPACT_ASSERTIONS'],
    dependencies: nanobind_headers,
    gnu_symbol_visibility: 'inlineshidden',
    override_options: ['optimization=2', 'warning_level=0', 'werror=false'],
    pic: true,
  ),
  dependencies: nanobind_headers,
)

binding_sources = files(
  'accumulator.cpp',
  'arrangement.cpp',
  'convert.cpp',
  'elementwise.cpp',
  'exchange.cpp',
  'masks.cpp',
  'module.cpp',
  'products.cpp',
  'scopes.cpp',
  'statistics.cpp',
)
binding_exports = meson.current_source_dir() / 'exports.map'

subdir('masked_tensor')
