#include <mt/mt.hpp>
#include <mt/nanobind.hpp>

mt::MaskedTensor<double> anomaly(const mt::MaskedTensor<double>& x) { return x - mean(x, 0); }

NB_MODULE(fields, module) { module.def("anomaly", &anomaly); }
