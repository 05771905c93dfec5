// Lets a test watch and disturb the simulator's stand-in for cuBLAS.
#pragma once

namespace mt::test {

struct CublasStandIn {
  bool is_installed = true;
  bool fails = false;  ///< the next product
  int products = 0;
};

CublasStandIn& cublas_stand_in();

}  // namespace mt::test
