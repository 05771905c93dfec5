# What worked with a release must go on working. releases.txt has a line for each: its version and its commit.
# The folder with the version's name holds the files that it saved; `check.py --rebuild` makes them.

# check.py builds a release's examples with the flags of `release-load`, which therefore has their dependencies too.
example_deps = [mt_dep, doctest_dep, miniz_dep, xtensor_dep]
# The first alone compiles for longer than all the rest, and the second is a Python module.
examples_left_out = ['libtorch.cpp', 'extension.cpp']
optional_examples = {
  'dlpack.cpp': dlpack_dep,
  'netcdf.cpp': netcdf_dep,
  'ranks.hpp': get_variable('mpi_dep', dependency('', required: false)),
}
foreach example, needed : optional_examples
  example_deps += needed
  examples_left_out += needed.found() ? [] : [example]
endforeach

release_load = executable(
  'release-load',
  'load.cpp',
  cpp_args: test_args,
  dependencies: example_deps,
  implicit_include_directories: false,
  override_options: ['optimization=0'],
)

# For the linter: the saved files come from this program as check.py builds it, with a release's library.
executable('release-write', 'write.cpp', dependencies: mt_dep, build_by_default: false)

foreach line : fs.read('releases.txt').strip().splitlines()
  release = line.split()[0]
  test(
    'files of ' + release,
    release_load,
    env: {'MT_RELEASE_FILES': meson.current_source_dir() / release},
    suite: 'release',
  )
  # Today's examples already run under the sanitizers.
  if get_option('b_sanitize') == 'none'
    test(
      'examples of ' + release,
      python,
      args: [files('check.py'), meson.project_build_root(), '--release', release, '--without', examples_left_out],
      depends: release_load,
      env: {'OMP_WAIT_POLICY': 'passive'},
      suite: 'release',
      timeout: 600,
    )
  endif
endforeach
