bounds = executable(
  'bounds',
  'bounds.cpp',
  include_directories: '..',
  link_with: harness,
  dependencies: [mt_dep, doctest_dep],
  override_options: ['optimization=0'],
)
test('bounds', bounds)

gdb = find_program('gdb', required: false)
if gdb.found() and get_option('b_sanitize') == 'none' and host_machine.system() == 'linux' and not meson.is_cross_build()
  debugged = executable('debugged', 'debugged.cpp', dependencies: mt_dep, override_options: ['optimization=0', 'debug=true'])
  test('gdb', python, args: [files('in_gdb.py'), gdb.full_path(), debugged, files('../../packaging/gdb_printers.py')], timeout: 120)
endif
