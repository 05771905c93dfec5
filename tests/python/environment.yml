# What the Python package is built and tested with. `./dev test python` installs it into .env/python.
name: masked-tensor-python
channels:
  - conda-forge
dependencies:
  - pip
  - python=3.12
  # conda-forge's nanobind and dask are older.
  - pip:
      - array-api-strict==2.6.*
      - dask[array,distributed]==2026.11.*
      - hypothesis==6.179.*
      - matplotlib==3.11.*
      - nanobind==3.1.*
      - numpy==2.5.*
      - pytest==9.2.*
      - xarray==2026.9.*
