# Clang with libFuzzer, ThreadSanitizer and an OpenMP that it understands. `./dev test slow` installs it into .env/clang.
name: masked-tensor-clang
channels:
  - conda-forge
dependencies:
  - clangxx=22.1
  - compiler-rt=22.1
  - llvm-openmp=22.1
