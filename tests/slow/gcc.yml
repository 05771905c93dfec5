# A recent GCC that nvcc 13 accepts. `./dev test slow gcc` installs it into .env/gcc.
name: masked-tensor-gcc
channels:
  - conda-forge
dependencies:
  - gxx=14
