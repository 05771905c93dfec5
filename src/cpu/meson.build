# Built once.
cpu_sources = files(
  'elementwise/chain.cpp',
  'elementwise/chain_plan.cpp',
  'elementwise/chain_worker.cpp',
  'elementwise/copy.cpp',
  'elementwise/generate.cpp',
  'elementwise/map.cpp',
  'elementwise/tile_driver.cpp',
  'elementwise/user_function.cpp',
  'index/gather.cpp',
  'index/places.cpp',
  'index/scatter.cpp',
  'index/scatter_reduce.cpp',
  'index/scatter_rows.cpp',
  'index/select.cpp',
  'linalg/attention.cpp',
  'linalg/attention_gradient.cpp',
  'linalg/attention_tiles.cpp',
  'linalg/blas.cpp',
  'linalg/fit.cpp',
  'linalg/matmul.cpp',
  'linalg/matmul_mask.cpp',
  'linalg/panels.cpp',
  'linalg/row_list.cpp',
  'linalg/small_matmul.cpp',
  'reduce/covariance.cpp',
  'reduce/group_rows.cpp',
  'reduce/groups.cpp',
  'reduce/reduce.cpp',
  'reduce/reduce_chain.cpp',
  'reduce/reduce_plan.cpp',
  'runtime/backend.cpp',
  'runtime/dispatch.cpp',
  'runtime/parallel.cpp',
  'runtime/scratch.cpp',
  'runtime/staging.cpp',
  'runtime/tiling.cpp',
  'scan/interpolate.cpp',
  'scan/scan.cpp',
  'scan/softmax_rows.cpp',
  'sort/bins.cpp',
  'sort/key_lines.cpp',
  'sort/key_order.cpp',
  'sort/nucleus.cpp',
  'sort/quantiles.cpp',
  'sort/sort.cpp',
  'window/filter.cpp',
  'window/filter_plan.cpp',
  'window/filter_sweeps.cpp',
  'window/fold.cpp',
  'window/fold_lines.cpp',
  'window/fold_plan.cpp',
  'window/fold_split.cpp',
  'window/pool.cpp',
  'window/rolling.cpp',
  'window/rolling_quantiles.cpp',
  'window/unfold.cpp',
)

# Built once for each instruction set.
cpu_kernel_sources = files(
  'elementwise/kernels/chain.cpp',
  'elementwise/kernels/formula.cpp',
  'elementwise/kernels/map.cpp',
  'index/kernels/select.cpp',
  'linalg/kernels/attention.cpp',
  'linalg/kernels/fit.cpp',
  'linalg/kernels/mark.cpp',
  'linalg/kernels/matmul.cpp',
  'reduce/kernels/covariance.cpp',
  'reduce/kernels/extremes.cpp',
  'reduce/kernels/norms.cpp',
  'reduce/kernels/totals.cpp',
  'runtime/kernels/convert.cpp',
  'runtime/kernels/copy.cpp',
  'scan/kernels/scan.cpp',
  'scan/kernels/softmax.cpp',
  'sort/kernels/keys.cpp',
  'window/kernels/filter.cpp',
  'window/kernels/fold.cpp',
  'window/kernels/pool.cpp',
  'window/kernels/rolling.cpp',
)

# GCC 12 warns about the deliberately undefined vectors in its own AVX-512 header.
is_gcc_12 = cpp.get_id() == 'gcc' and cpp.version().version_compare('<13')
avx512_quiet_args = is_gcc_12 ? ['-Wno-maybe-uninitialized', '-Wno-uninitialized'] : []

if host_machine.cpu_family() == 'x86_64'
  avx2_flags = ['-mavx2', '-mfma', '-mf16c']
  instruction_set_flags = {
    # Whatever the user's own flags ask for, this build must run on every x86-64 machine.
    'sse2': ['-mno-sse3'],
    'avx2': avx2_flags + ['-mno-avx512f'],
    'avx512': avx2_flags + ['-mavx512f', '-mavx512cd', '-mavx512dq', '-mavx512bw', '-mavx512vl'] + avx512_quiet_args,
  }
else
  # On AArch64, GCC notes each struct of vectors that it passes differently from GCC 9. None leaves a kernel.
  instruction_set_flags = {'baseline': cpp.get_supported_arguments('-Wno-psabi')}
endif

instruction_sets = []
instruction_set_args = []
foreach name : instruction_set_flags.keys()
  if name == 'baseline' or name in get_option('instruction_sets')
    instruction_sets += name
    instruction_set_args += '-DMT_HAS_' + name.to_upper()
  endif
endforeach
assert(instruction_sets != [], 'the option instruction_sets cannot be empty')

# The linker keeps one copy of each inline function, and could hand baseline code the copy built for AVX2. So kernels
# are optimised in every build, which inlines them all, and the tests check that no shared symbol is left.
kernel_optimization = get_option('b_coverage') ? '1' : '3'
# GCC would copy and clear short tails with string instructions, which take longer to start than a call to finish.
tail_args = cpp.get_supported_arguments('-mstringop-strategy=libcall')
library_args += tail_args
kernel_args = rounding_args + tail_args + cpp.get_supported_arguments('-fno-math-errno', '-fopenmp-simd')

# These checks take the address of every temporary batch, which keeps it out of registers and makes a kernel take
# twenty times as long to compile. Bounds of memory, overflow, shifts and the values of flags are still checked.
kernel_sanitizer_args = [
  '-fno-sanitize-address-use-after-scope',
  '-fno-sanitize=alignment,null,object-size,pointer-overflow,vptr',
]
if get_option('b_sanitize') != 'none'
  kernel_optimization = '1'
  kernel_args += cpp.get_supported_arguments(kernel_sanitizer_args)
endif

kernel_libraries = []
foreach name : instruction_sets
  kernel_libraries += static_library(
    'kernels-' + name,
    cpu_kernel_sources,
    cpp_args: kernel_args + frame_args + instruction_set_flags[name] + ['-DMT_ISA=' + name],
    cpp_pch: 'runtime/kernels/pch/kernel_headers.hpp',
    include_directories: private_includes,
    implicit_include_directories: false,
    dependencies: xsimd_dep.partial_dependency(compile_args: true, includes: true),
    gnu_symbol_visibility: 'inlineshidden',
    override_options: ['b_lto=false', 'optimization=' + kernel_optimization],
    pic: true,
  )
endforeach
