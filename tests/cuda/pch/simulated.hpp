// Precompiled: every kernel's file includes this, and the CUDA Toolkit's headers through it.
#include "cuda/runtime/launch.cuh"
