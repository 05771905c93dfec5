# What the benchmark and the differential tests are run against. `./dev bench` installs it into .env/peers.
# xtensor comes with the build.
name: masked-tensor-peers
channels:
  - conda-forge
dependencies:
  - astropy-base=8.0
  - bottleneck=1.6
  - matplotlib-base=3.11
  - netcdf4=1.7
  - numbagg=0.9
  - numpy=2.5
  - pandas=3.0
  - pip
  - pyarrow=25
  - python=3.12
  - pytorch=2.13.*=cpu_mkl*
  - scipy=1.18
  - xarray=2026.9
  # conda-forge's JAX is older, and needs another Abseil than PyTorch and Arrow do.
  - pip:
      - jax==0.12.*
      - flox==0.11.*
      # These run tests/python/test_torch.py.
      - hypothesis==6.179.*
      - pytest==9.2.*
