# What pkg-config and CMake need to find the installed library. Both name its files relative to their own.

# The static library needs OpenMP and these, each with the folders where this build found it.
static_libraries = {}
if miniz_dep.type_name() != 'internal'
  static_libraries += {'miniz': miniz_folder in ['', library_folder] ? [] : [miniz_folder]}
endif
if has_cuda
  static_libraries += {'cudart_static': cuda_library_folders}
endif
system_libraries = has_cuda ? ['dl', 'rt', 'pthread'] : ['dl']

static_link_args = ['-fopenmp']
cmake_searches = []
foreach name, folders : static_libraries
  foreach folder : folders
    static_link_args += '-L' + folder
  endforeach
  static_link_args += '-l' + name
  cmake_searches += 'masked_tensor_link(@0@ "@1@")'.format(name, ';'.join(folders))
endforeach
foreach name : system_libraries
  static_link_args += '-l' + name
endforeach

# A linker with a sysroot, as conda's compilers have, looks for the shared library's own run path inside the sysroot.
shared_link_arg = ''
if miniz_folder != ''
  folder = miniz_folder == library_folder ? '${libdir}' : miniz_folder
  static_link_args += '-Wl,-rpath,' + folder
  shared_link_arg = host_machine.system() == 'linux' ? '-Wl,-rpath-link,' + folder : ''
endif

# Not in the library's folder: with conda's compilers, CMake does not search one such as lib/x86_64-linux-gnu.
cmake_folder = get_option('datadir') / 'cmake/masked-tensor'

is_static_only = get_option('default_library') == 'static'
facts = {
  'VERSION': meson.project_version(),
  'POINTER_SIZE': cpp.sizeof('void*'),
  'PREFIX': fs.relative_to(get_option('prefix'), library_folder),
  'LIBRARY_FOLDER': fs.relative_to(library_folder, get_option('prefix') / cmake_folder),
  'INCLUDE_FOLDER': fs.relative_to(get_option('prefix') / get_option('includedir'), library_folder),
  'LINK_ARGS': is_static_only ? ' '.join(static_link_args) : shared_link_arg,
  'PRIVATE_LINK_ARGS': is_static_only ? '' : ' '.join(static_link_args),
  'SHARED_LINK_ARG': shared_link_arg.replace('${libdir}', '${_mt_folder}'),
  'SYSTEM_LIBRARIES': ' '.join(system_libraries),
  'SEARCHES': '\n  '.join(cmake_searches),
}

# Not by Meson's modules: one would require xsimd.pc and miniz.pc of every user, and the other needs CMake to build.
foreach name, folder : {
  'masked-tensor.pc': get_option('libdir') / 'pkgconfig',
  'masked-tensor-config.cmake': cmake_folder,
  'masked-tensor-config-version.cmake': cmake_folder,
}
  configure_file(input: name + '.in', output: name, configuration: facts, install_dir: folder, install_tag: 'devel')
endforeach

# gdb loads a script that lies beside a shared library and is named after it. A static library's users name the other.
install_data('gdb_printers.py', install_dir: get_option('datadir') / 'masked-tensor', install_tag: 'devel')
if not is_static_only and host_machine.system() == 'linux'
  install_data(
    'gdb_printers.py',
    rename: 'libmasked-tensor.so.@0@-gdb.py'.format(meson.project_version()),
    install_dir: get_option('libdir'),
    install_tag: 'devel',
  )
endif
