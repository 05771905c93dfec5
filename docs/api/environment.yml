# Doxygen, pinned so that a new release cannot fail comments that passed. `./dev docs` installs it into .env/docs.
name: masked-tensor-docs
channels:
  - conda-forge
dependencies:
  - doxygen=1.13
