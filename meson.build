project(
  'masked-tensor',
  'cpp',
  version: '0.2.0',
  license: 'BSD-3-Clause',
  meson_version: '>=1.4',
  default_options: [
    'b_ndebug=if-release',
    'buildtype=release',
    'cpp_std=c++20',
    'tests=@0@'.format(not meson.is_subproject()),
    'warning_level=3',
  ],
)

cpp = meson.get_compiler('cpp')
fs = import('fs')

xsimd_dep = dependency('xsimd', version: ['>=13.2', '<14'], include_type: 'system')
miniz_dep = dependency('miniz', include_type: 'system')
openmp_dep = dependency('openmp')

# A miniz from outside the system's folders, as conda's is, must still be found once the library is installed.
# One in our own folder moves with us.
library_folder = get_option('prefix') / get_option('libdir')
miniz_folder = miniz_dep.get_variable(pkgconfig: 'libdir', default_value: '')
if miniz_folder.startswith('/usr/lib')
  miniz_folder = ''
endif

# Only OpenBLAS's header is used here: the library is loaded by the first product that needs it.
blas_dep = dependency('openblas', include_type: 'system', required: get_option('blas'))
has_blas = blas_dep.found()
if has_blas
  blas_dep = declare_dependency(
    compile_args: [
      '-DMT_BLAS_FOLDER="@0@"'.format(blas_dep.get_variable(pkgconfig: 'libdir', default_value: '/usr/lib')),
      '-DMT_BLAS_LIBRARY="@0@"'.format(host_machine.system() == 'darwin' ? 'libopenblas.0.dylib' : 'libopenblas.so.0'),
    ],
    dependencies: [blas_dep.partial_dependency(compile_args: true, includes: true), dependency('dl')],
  )
endif

public_includes = include_directories('include')
subdir('src')
subdir('cuda')

# Headers compile the layout of mt::detail into a program, and any minor release may change it. So the soname has the
# minor version too, and a program goes on loading the library that it was built for.
version_parts = meson.project_version().split('.')
export_list = meson.current_source_dir() / 'src/exports.map'
mt_library = library(
  'masked-tensor',
  link_whole: [core_library, cuda_libraries],
  dependencies: [miniz_dep, openmp_dep, cuda_runtime_dep],
  # The library's calls to its own exported functions then go straight there, which small operations notice.
  link_args: cpp.get_supported_link_arguments('-Wl,--version-script=' + export_list, '-Wl,-Bsymbolic-functions'),
  link_depends: export_list,
  link_language: 'cpp',
  version: meson.project_version(),
  soversion: version_parts[0] + '.' + version_parts[1],
  install: true,
  install_rpath: miniz_folder == library_folder ? '$ORIGIN' : miniz_folder,
)

# A linker with a sysroot, as conda's has, does not follow the library's run path to miniz.
miniz_link_args = miniz_folder == '' ? [] : cpp.get_supported_link_arguments('-Wl,-rpath-link,' + miniz_folder)
mt_dep = declare_dependency(link_with: mt_library, link_args: miniz_link_args, include_directories: public_includes)
meson.override_dependency('masked-tensor', mt_dep)

install_subdir('include/mt', install_dir: get_option('includedir'))
subdir('packaging')

has_python = get_option('python') != ''
if has_python
  subdir('src/python')
endif

if get_option('tests')
  xtensor_dep = declare_dependency(
    dependencies: [
      dependency('xtensor', version: '>=0.27', include_type: 'system'),
      dependency('xtl', include_type: 'system'),
    ],
  )
  doctest_dep = dependency('doctest', include_type: 'system')
  subdir('tests')
  subdir('docs')
endif
