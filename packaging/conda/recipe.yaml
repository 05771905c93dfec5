# A conda package of the checkout: the shared library for the CPU, with its headers. See docs/installing.md.
context:
  version: 0.2.0

package:
  name: masked-tensor
  version: ${{ version }}

source:
  path: ../..

build:
  number: 0
  skip: not linux
  script:
    - >-
      meson setup conda-build $MESON_ARGS --wrap-mode=nofallback -Dtests=false -Dcuda=disabled -Dblas=enabled
      ${{ env.get("MESON_OPTIONS", default="") }}
    - meson compile -C conda-build -j "$CPU_COUNT"
    - meson install -C conda-build

requirements:
  build:
    - ${{ compiler("cxx") }}
    - ${{ stdlib("c") }}
    - meson >=1.4
    - ninja
    - pkg-config
  host:
    - libgomp
    - miniz 3.1.*
    - openblas
    - xsimd 13.2.*
  run_exports:
    # As the soname.
    - ${{ pin_subpackage("masked-tensor", upper_bound="x.x") }}
  ignore_run_exports:
    # OpenBLAS is loaded only if it is there, and xsimd is only headers.
    from_package:
      - openblas
      - xsimd

tests:
  - files:
      source:
        - tests/install/
    requirements:
      run:
        - ${{ compiler("cxx") }}
        - cmake
        - ninja
        - pkg-config
    script:
      - test -f "$PREFIX/lib/libmasked-tensor.so.${{ version }}-gdb.py"
      - pkg-config --exact-version=${{ version }} masked-tensor
      - $CXX -std=c++20 tests/install/app.cpp $(pkg-config --cflags --libs masked-tensor) $LDFLAGS -o app
      - ./app
      - cmake -G Ninja -S tests/install -B build
      - cmake --build build
      - build/app

about:
  summary: A C++20 library of tensors with gaps
  license: BSD-3-Clause
  license_file: LICENSE
