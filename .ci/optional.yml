# The libraries that optional tests need. `.ci/run` installs them into .env/optional.
name: masked-tensor-optional
channels:
  - conda-forge
dependencies:
  - eigen=5
  - libnetcdf=*=nompi*
  - mdspan=0.6
  - openmpi=5
