// Gradients.

#include <cmath>

#include <doctest/doctest.h>
#include <mt/map.hpp>
#include <mt/mt.hpp>

using doctest::Approx;
using mt::na;
using Tensor = mt::MaskedTensor<float>;

TEST_CASE("a step of gradient descent") {
  const Tensor features = {{1, na, na}, {2, 1, na}};  // the third was never observed
  const Tensor targets = {3, 5};
  const auto loss = [&](const Tensor& w, const Tensor& b) { return mean(square(matmul(features, w) + b - targets)); };

  const Tensor w = {1, 1, 1};
  const auto [value, dw, db] = mt::value_and_grad(loss, w, Tensor{0});
  CHECK(value.item() == 4);
  CHECK(identical(dw, Tensor{-6, -2, 0}));
  CHECK(identical(db, Tensor{-4}));
  CHECK(identical(w - 0.25 * dw, Tensor{2.5, 1.5, 1}));  // no weight is lost
}

TEST_CASE("the branch that is not chosen") {
  const auto f = [](const Tensor& x) { return sum(where(x < 0, exp(x), 1)); };
  const Tensor dx = mt::grad(f, Tensor{-5, 100});
  CHECK(dx.at(0) == Approx(std::exp(-5)));
  CHECK(dx.at(1) == 0);
}

TEST_CASE("the gradient of a rescaled fold") {
  // Three windows of 2 over 4 cells, so L is 1, 2, 2, 1, and N is 1, 1, 2, 0.
  const Tensor windows = {{1, 2}, {na, 3}, {5, na}};
  const auto [cells, pull] = mt::vjp([](const Tensor& x) { return fold_axis(x, 0, 4); }, windows);
  CHECK(identical(cells, Tensor{1, 4, 8, na}));
  CHECK(identical(pull({1, 1, 1, 1}), Tensor{{1, 2}, {na, 1}, {1, na}}));
  CHECK(identical(pull({na, 10, na, na}), Tensor{{0, 20}, {na, 0}, {0, na}}));
}

TEST_CASE("a second derivative") {
  const auto f = [](const Tensor& x) { return sum(x * x * x); };
  const Tensor direction = {1, 1, 2};
  const auto slope_along = [&](const Tensor& x) { return sum(mt::grad(f, x) * direction); };
  CHECK(identical(mt::grad(slope_along, Tensor{1, na, 2}), Tensor{6, na, 24}));  // the Hessian times the direction
}

TEST_CASE("a kernel with its own rule") {
  const auto softplus = [](const Tensor& x) {
    const Tensor plain = stop_gradient(x);
    const Tensor y = mt::map([](float v) { return std::log1p(std::exp(v)); }, plain);
    return with_gradient(y, [plain](const Tensor& dy) { return dy * sigmoid(plain); }, x);
  };
  CHECK(allclose(mt::grad([&](const Tensor& x) { return sum(softplus(x)); }, Tensor{0, na}), Tensor{0.5, na}));
}

TEST_CASE("random tensors") {
  const Tensor weights = mt::normal<float>({64, 32}, 1) / 8;
  CHECK(stddev(weights).item() == Approx(0.125).epsilon(0.01));
  CHECK(identical(flatten(mt::uniform<float>({2, 3}, 7)), slice(mt::uniform<float>({100}, 7), {mt::range(0, 6)})));
}
