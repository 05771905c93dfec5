// Eigen over a tensor's memory and the other way round, and a field filled by its leading EOFs.

#include <cstdlib>
#include <filesystem>
#include <functional>
#include <limits>
#include <memory>
#include <stdexcept>

#define DOCTEST_CONFIG_IMPLEMENT_WITH_MAIN
#include <doctest/doctest.h>
#include <Eigen/Eigenvalues>
#include <mt/mt.hpp>

using mt::index_t;
using mt::MaskedTensor;

namespace {

using Tensor = MaskedTensor<double>;

/// A read-only matrix over the data of a tensor on the CPU, whatever its strides. A temporary does not compile.
auto to_eigen(std::reference_wrapper<const Tensor> named) {
  using Steps = Eigen::Stride<Eigen::Dynamic, Eigen::Dynamic>;
  const Tensor& x = named;
  if (x.rank() != 2) throw std::invalid_argument("to_eigen needs two axes");
  const auto [pointer, strides] = x.raw_data();
  return Eigen::Map<const Eigen::MatrixXd, 0, Steps>(pointer, x.shape(0), x.shape(1), Steps(strides[1], strides[0]));
}

/// A tensor that takes over the memory of a matrix, which is column-major.
Tensor from_eigen(Eigen::MatrixXd matrix) {
  const auto owner = std::make_shared<Eigen::MatrixXd>(std::move(matrix));
  return mt::borrow<double>({owner->rows(), owner->cols()}, {owner->data(), {1, owner->rows()}}, {}, {}, owner);
}

/// `raw` is [time, y, x]. Its NaNs are filled too.
Tensor fill_by_eofs(const Tensor& raw, index_t modes, int rounds = 20) {
  if (modes < 1 || modes >= raw.shape(0))
    throw std::invalid_argument("modes must be positive and fewer than the times");
  const Tensor field = hide_invalid(raw);
  const Tensor anomaly = reshape(field - mean(field), {field.shape(0), -1});
  Tensor guess = filled(anomaly, 0);
  for (int round = 0; round < rounds; ++round) {
    const Tensor covariance = matmul(guess, transpose(guess));
    const Eigen::SelfAdjointEigenSolver<Eigen::MatrixXd> solver(to_eigen(covariance));
    const Tensor leading = slice(from_eigen(solver.eigenvectors()), {mt::ellipsis, mt::range(-modes, {})});
    const Tensor variances = flatten(from_eigen(solver.eigenvalues()));  // ascending
    const Tensor noise = variances.at(-modes - 1) / slice(variances, {mt::range(-modes, {})});
    const Tensor signal = filled(hide_invalid(1 - noise), 0);
    guess = coalesce(anomaly, matmul(leading * signal, matmul(transpose(leading), guess)));
  }
  return keep_where(coalesce(field, reshape(guess, field.shape()) + mean(field)), count(field, 0) > 0);
}

/// Hides every 19th element, which no extent here is a multiple of.
Tensor holding_out(const Tensor& field) {
  return hide_where(field, reshape(mt::arange<index_t>(field.size()) % 19 == 0, field.shape()));
}

/// Over the values that `seen` lacks.
double error_of(const Tensor& estimate, const Tensor& truth, const Tensor& seen) {
  return sqrt(mean(square(hide_where(estimate - truth, seen.mask())))).item();
}

}  // namespace

TEST_CASE("Eigen and a tensor share memory, whatever the strides") {
  const Tensor x = {{1, 2, 3}, {4, 5, 6}};
  for (const Tensor& view : {x, transpose(x), flip(x, {0, 1}), broadcast_to(slice(x, {1}), {2, 3})}) {
    CHECK(to_eigen(view).data() == view.raw_data().pointer);
    Eigen::MatrixXd matrix = to_eigen(view);
    const double* const memory = matrix.data();
    const Tensor back = from_eigen(std::move(matrix));
    CHECK(back.raw_data().pointer == memory);
    CHECK(identical(back, view));
  }
}

TEST_CASE("a field of two modes and a mean is filled, and land is not") {
  const Tensor time = reshape(mt::arange<double>(24), {24, 1, 1});
  const Tensor place = reshape(mt::arange<double>(48), {6, 8});
  const Tensor truth = keep_where(20 + sin(time) * cos(place) + cos(time / 3) * sin(place / 5), place != 9);
  const Tensor seen = holding_out(truth);
  const Tensor whole = fill_by_eofs(seen, 3, 40);
  CHECK(identical(whole.mask(), truth.mask()));
  CHECK(identical(keep_where(whole, seen.mask()), seen));
  CHECK(error_of(whole, truth, seen) < 0.01);
}

TEST_CASE("a constant field is filled, as is a NaN, and bad arguments are refused") {
  Tensor field = mt::full<double>({6, 4, 5}, 2);
  field.set({1, 1, 1}, std::numeric_limits<double>::quiet_NaN());
  CHECK(allclose(fill_by_eofs(holding_out(field), 2), mt::full<double>({6, 4, 5}, 2)));
  for (const index_t modes : {-1, 0, 6}) CHECK_THROWS_AS(fill_by_eofs(field, modes), std::invalid_argument);
  CHECK_THROWS_AS(to_eigen(field), std::invalid_argument);
}

TEST_CASE("EOFs fill real sea temperatures better than each cell's mean does") {
  const char* const folder = std::getenv("MT_TEST_DATA");
  for (const auto& [name, modes] : {std::pair("alboran_sst.npz", 3), std::pair("ostia_sst.npz", 10)}) {
    if (folder == nullptr || !exists(std::filesystem::path(folder) / name)) continue;
    const Tensor truth = mt::load<double>(std::filesystem::path(folder) / name);
    const Tensor seen = holding_out(truth);
    const double by_eofs = error_of(fill_by_eofs(seen, modes), truth, seen);
    const double by_means = error_of(mean(seen, 0), truth, seen);
    MESSAGE(by_eofs, " by EOFs and ", by_means, " by means");
    CHECK(by_eofs < 0.8 * by_means);
  }
}
