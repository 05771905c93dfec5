// Precompiled for each instruction set: parsing these takes longer than compiling the smaller kernels.
#include <array>
#include <bit>
#include <cmath>
#include <cstring>
#include <xsimd/xsimd.hpp>
