// `grad` and its kin: what they give, what they refuse, and what the tape holds. The tenth law checks each operation.
#include <cmath>
#include <functional>
#include <sstream>
#include <stdexcept>
#include <thread>

#include "io/bytes.hpp"
#include "mt/map.hpp"
#include "support/small_stack.hpp"
#include "support/unit.hpp"

namespace mt::test {
namespace {

using Reals = MaskedTensor<double>;
using Function = std::function<Reals(const Reals&)>;

std::string gradient(const Function& f, const Reals& x) { return shown(grad(f, x)); }

Reals sum_of_squares(const Reals& x) { return sum(square(x)); }

}  // namespace

TEST_SUITE("runtime") {
  TEST_CASE("a gradient has its argument's gaps, and exactly 0 for what takes no part") {
    const Reals x = tensor({1, na, 3});
    CHECK(gradient([](const Reals& t) { return mean(t); }, x) == "[0.5, --, 0.5]");
    CHECK(gradient([](const Reals& t) { return sum(slice(t, {range(0, 1)})); }, x) == "[1, --, 0]");
    CHECK(gradient([](const Reals& t) { return slice(t, {0}) + slice(t, {2}); }, x) == "[1, --, 1]");
    CHECK(gradient([](const Reals& t) { return sum(where(t < 0, exp(t * 1000), t)); }, x) == "[1, --, 1]");
    CHECK(gradient([](const Reals& t) { return amax(sqrt(t)); }, tensor({0, 4})) == "[0, 0.25]");

    const Reals ones = tensor({1, 1});
    const Reals d = tensor({0, 1});
    CHECK(gradient([&](const Reals& t) { return sum(keep_where(t / d, d != 0)); }, ones) == "[0, 1]");
    CHECK(gradient([](const Reals& t) { return sum(t * hiding({2, NAN}, {true, false})); }, ones) == "[2, 0]");
    CHECK(gradient([](const Reals& t) { return sum(fold_axis(t, 0, 4)); }, tensor({{1, 2}, {na, 3}, {5, na}})) ==
          "[[1, 2], [--, 1], [1, --]]");
  }

  TEST_CASE("a result that is a gap or a constant gives zeros") {
    const Reals x = tensor({1, na});
    CHECK(gradient([](const Reals& t) { return sum(keep_where(t, t > 5)); }, x) == "[0, --]");
    CHECK(gradient([&](const Reals& /*t*/) { return sum(x); }, x) == "[0, --]");
    CHECK(gradient([](const Reals& t) { return sum(t * stop_gradient(t)) * t.at(0); }, x) == "[1, --]");
    CHECK(grad([](const Reals& t) { return sum(t, 0, {.min_count = 0}); }, zeros<double>({0}, device())).shape() ==
          Shape{0});
  }

  TEST_CASE("arguments may be several, vectors, and of different types") {
    const auto f = [](const MaskedTensor<float16>& a, const std::vector<Reals>& list, const MaskedTensor<float>& b) {
      return sum(a * list[0] + list[2] * b);
    };
    const std::vector list{tensor({2, 3}), tensor({7}), tensor({{1}, {4}})};
    const auto [value, da, dlist, db] = value_and_grad(f, tensor<float16>({1, na}), list, tensor<float>({5, 6}));
    static_assert(std::is_same_v<decltype(da), const MaskedTensor<float16>>);
    CHECK(value.item() == 29);
    CHECK(shown(da) == "[4, --]");
    CHECK(shown(dlist[0]) + shown(dlist[1]) + shown(dlist[2]) == "[2, 0][0][[5], [5]]");
    CHECK(shown(db) == "[5, 0]");

    const Reals x = tensor({3});
    const auto [first, second] = grad([](Reals a, const Reals& b) { return std::move(a) * square(b); }, x, x);
    CHECK(shown(first) + shown(second) == "[9][18]");
  }

  TEST_CASE("cotangents of half types neither overflow nor stall") {
    const auto x = ones<float16>({100'000}, device());
    const auto slopes = grad([](const auto& t) { return mean(t) * 1e4; }, x);
    CHECK(static_cast<double>(slopes.at(0)) == doctest::Approx(0.1).epsilon(1e-3));
    const auto added = [](const auto& t) {
      auto total = t;
      for (int i = 1; i < 512; ++i) total = total + t;
      return total;
    };
    CHECK(shown(grad(added, tensor<bfloat16>({0}))) == "[512]");
  }

  TEST_CASE("a gradient of a half type does not come from a rounded result, and a clamped element is not stuck") {
    const double slope = 1 / (2 + 2 * std::cosh(7));
    CHECK(allclose(grad([](const auto& t) { return sigmoid(t); }, tensor<bfloat16>({7})), tensor({slope}), 0.01));
    const auto first = [](const auto& t) { return slice(softmax(t, 0), {0}); };
    CHECK(allclose(grad(first, tensor<bfloat16>({7, 0})), tensor({slope, -slope}), 0.01));
    CHECK(shown(grad([](const auto& t) { return sum(clamp(t, 0.1, 0.3)); }, tensor<float16>({0.1, 0.3}))) == "[1, 1]");
  }

  TEST_CASE("huge and tiny weights, and a huge value that takes no part, cost a gradient no digits") {
    for (const double weight : {3e38, 1e-40}) {
      const auto mean_of = [&](const auto& t) { return average(t, tensor<float>({weight, weight})); };
      CHECK(shown(grad(mean_of, tensor<float>({1, 2}))) == "[0.5, 0.5]");
      const auto smoothed = [&](const auto& t) {
        return sum(convolve(t, tensor<float>({weight, 1, weight}), 0, FoldMode::mean));
      };
      CHECK(allclose(grad(smoothed, tensor<float>({1, na})), tensor({2, na})));
    }
    const Reals table = tensor({{1, 2, 6, 1e20}, {2, 1, 0, na}});
    CHECK(allclose(grad([](const Reals& t) { return slice(cov(t), {0, 1}); }, table),
                   tensor({{0.5, 0, -0.5, 0}, {-1, -0.5, 1.5, na}})));
    const auto correlation = [](const Reals& t) { return slice(corrcoef(t), {0, 1}); };
    const Reals usual = grad(correlation, tensor({{1, 2, 6, 0}, {2, 1, 0, na}}));
    CHECK(allclose(grad(correlation, table), usual));
    CHECK(allclose(grad(correlation, table * 1e200) * 1e200, usual));
  }

  TEST_CASE("a small slice of a view has the gradient of that of a copy") {
    const Reals x = keep_where(counting({6, 40, 50}), uniform<double>({6, 40, 50}, 1, device()) < 0.8);
    const std::vector<Function> views = {
        [](const Reals& t) { return transpose(t, 0, 2); },
        [](const Reals& t) { return flip(slice(t, {range(1, {}), range(), range({}, {}, -2)}), {0, 1}); },
        [](const Reals& t) { return reshape(slice(t, {range(2, {})}), {40, 2, -1}); },
        [](const Reals& t) { return unsqueeze(reshape(permute(t, {1, 2, 0}), {-1, 3}), 1); }};
    for (const Function& view : views) {
      const auto loss = [&](const Function& of) -> Function {
        return [&, of](const Reals& t) {
          const auto piece = [&](index_t i) { return slice(of(view(t)), {i, 0, range({}, {}, -2)}); };
          return sum(sin(piece(1)) * piece(3), 0, {.min_count = 0}) + sum_of_squares(filled(piece(-1), 0));
        };
      };
      const Function direct = loss([](const Reals& t) { return t; });
      const Function copied = loss([](const Reals& t) { return t * 1; });
      CHECK(allclose(grad(direct, x), grad(copied, x)));
      const auto curvature = [&](const Function& f) {
        return grad([&](const Reals& t) { return sum(grad(f, t)); }, x);
      };
      CHECK(allclose(curvature(direct), curvature(copied)));
    }
  }

  TEST_CASE("the pull of vjp works any number of times, on any thread, and checks its argument") {
    const auto [y, pull] = vjp([](const Reals& t) { return square(t); }, tensor({1, na, 3}));
    CHECK(shown(y) == "[1, --, 9]");
    static_assert(std::is_same_v<decltype(pull), const Function>);
    const Function copy = pull;
    CHECK(shown(pull(tensor({1, NAN, 2}))) == "[2, --, 12]");
    std::string elsewhere;
    std::thread([&] { elsewhere = shown(copy(tensor({na, 1, 1}))); }).join();
    CHECK(elsewhere == "[0, --, 6]");
    CHECK_ERROR(pull(tensor({1})), ShapeError, "mt::vjp", "(1)", "(3)");
    CHECK_ERROR(grad([](const Reals& t) { return t; }, tensor({1, 2})), ShapeError, "mt::grad", "(2)", "vjp");
  }

  TEST_CASE("the function may loop, branch and write") {
    const auto f = [](const Reals& t) {
      Reals y = t;
      while (amax(y).item() < 20) y *= 2;
      y.set({0}, 1);
      y.assign({1}, slice(y, {2}) * slice(t, {0}));
      y += y;
      CHECK_THROWS_AS(y.set({9}, 0), IndexError);
      CHECK_THROWS_AS(y.assign({0}, t), ShapeError);
      return sum(y);
    };
    const Reals x = tensor({2, na, 3});
    CHECK(gradient(f, x) == "[48, --, 48]");  // of 2 (1 + 8 x2 x0 + 8 x2)
    CHECK(shown(x) == "[2, --, 3]");
  }

  TEST_CASE("what a rule has saved survives later writes, reuse as an rvalue and changes to borrowed memory") {
    const auto reused = [](const Reals& t) {
      Reals y = exp(t * 0);
      Reals factor = tensor({3, 4});
      Reals z = y * factor * t;
      factor.set({0}, 100);
      return sum(z + std::move(y) * 2);
    };
    CHECK(gradient(reused, tensor({1, 1})) == "[3, 4]");

    std::vector<double> buffer{2, 5};
    const Reals borrowed = borrow<double>({2}, {buffer.data()});
    const auto [y, pull] = vjp([&](const Reals& t) { return t * t * borrowed; }, borrowed);
    buffer = {0, 0};
    CHECK(shown(pull({1, 1})) == "[8, 50]");
  }

  TEST_CASE("gradients follow a move between devices") {
    const Reals x = {1, na, 3};
    const Reals dx = grad([](const Reals& t) { return sum_of_squares(t.to(device())); }, x);
    CHECK(dx.device() == Device::cpu());
    CHECK(shown(dx) == "[2, --, 6]");
    CHECK(grad([](const Reals& t) { return sum_of_squares(t.to(Device::cpu())); }, x.to(device())).device() ==
          device());
  }

  TEST_CASE("grad and fuse compose in either order") {
    const SmallFusion small;
    const Reals x = tensor({1, na, 5});
    const auto spread = [](const Reals& t) { return sum_of_squares(t - mean(t)); };
    CHECK(gradient([&](const Reals& t) { return fuse([&] { return spread(t); }); }, x) == "[-4, --, 4]");
    CHECK(shown(fuse([&] { return x - grad(spread, x * 1) / 4; })) == "[2, --, 4]");
  }

  TEST_CASE("nested calls give higher derivatives, and keep their arguments apart") {
    const auto derivative = [](const Function& f) -> Function {
      return [f](const Reals& t) { return sum(grad(f, t)); };
    };
    const Function fourth_power = [](const Reals& t) { return sum(square(t) * t * t); };
    CHECK(gradient(derivative(fourth_power), tensor({1, na, 2})) == "[12, --, 48]");
    CHECK(gradient(derivative(derivative(fourth_power)), tensor({1, na, 2})) == "[24, --, 48]");

    const auto confusing = [](const Reals& t) { return t * grad([&](const Reals& u) { return t + u; }, t); };
    CHECK(gradient(confusing, tensor({5})) == "[1]");
    const auto with_value = [](const Reals& t) {
      const auto [value, slope] = value_and_grad([&](const Reals& u) { return t * square(u); }, tensor({3}));
      return value + slope;
    };
    CHECK(gradient(with_value, tensor({5})) == "[15]");
    CHECK_ERROR(grad(derivative([](const Reals& t) { return prod(t); }), tensor({1, 2})), ValueError, "mt::prod",
                "no second derivative");
  }

  TEST_CASE("exports and calls with no rule refuse by name, but reading a number does not") {
    const auto f = [](const Reals& t) {
      Reals own = t;
      CHECK_ERROR(t.raw_data(), ValueError, "mt::raw_data", "stop_gradient");
      CHECK_ERROR(to_vector(t, 0), ValueError, "mt::to_vector");
      CHECK_ERROR(elements(t), ValueError, "mt::elements");
      CHECK_ERROR(accessor<1>(t), ValueError, "mt::accessor");
      CHECK_ERROR(edit<1>(own, [](auto& /*e*/) {}), ValueError, "mt::edit");
      CHECK_ERROR(map([](double a, double b) { return a + b; }, stop_gradient(t), t), ValueError, "mt::map");
      CHECK(to_vector(stop_gradient(t), 0) == std::vector<double>{1, 0});
      CHECK(t.raw_mask().pointer != nullptr);
      CHECK((t.at(0) == 1 && identical(t, own) && allclose(t, own)));
      CHECK((std::ostringstream() << t).str().find("--") != std::string::npos);
      const file_bytes::Folder folder;
      save(folder / "t.npz", t);
      CHECK(shown(load<double>(folder / "t.npz")) == "[1, --]");
      return sum(own);
    };
    CHECK(gradient(f, tensor({1, na})) == "[1, --]");
  }

  TEST_CASE("another thread may take gradients of its own, but not compute with this one's") {
    const auto f = [](const Reals& t) {
      std::thread([&] {
        CHECK_ERROR(exp(t), ValueError, "mt::exp", "another thread");
        CHECK_ERROR(grad(sum_of_squares, t), ValueError, "mt::grad", "another thread");
        CHECK(gradient(sum_of_squares, stop_gradient(t)) == "[6]");
      }).join();
      return t * 5;
    };
    CHECK(gradient(f, tensor({3})) == "[5]");

    const Reals shared = tensor({1, na, 3});
    std::vector<std::string> results(4);
    std::vector<std::thread> threads;
    threads.reserve(results.size());
    for (std::string& result : results) {
      threads.emplace_back([&] {
        for (int i = 0; i < 20; ++i) result = gradient([&](const Reals& t) { return sum(t * shared); }, shared);
      });
    }
    for (std::thread& thread : threads) thread.join();
    CHECK(results == std::vector<std::string>(4, "[1, --, 3]"));
  }

  TEST_CASE("a tensor that outlives its grad is an ordinary one, and an exception leaves nothing behind") {
    const Reals x = ones<double>({1000}, device());
    const index_t before = live_bytes();
    Reals escaped;
    const auto failing = [&](const Reals& t) -> Reals {
      escaped = sum(sin(exp(t * 0)));
      throw std::runtime_error("no");
    };
    CHECK_THROWS_AS(static_cast<void>(grad(failing, x)), std::runtime_error);
    CHECK(live_bytes() - before < 1000);
    CHECK(to_vector(escaped, 0).at(0) == doctest::Approx(1000 * std::sin(1)));
    CHECK(gradient([&](const Reals& t) { return t + escaped; }, escaped) == "1");
  }

  TEST_CASE("the tape keeps only what the rules need, and frees it as it goes") {
    const Reals x = ones<double>({10'000}, device());
    const index_t plane = x.size() * index_t{sizeof(double)};
    const index_t before = live_bytes();
    index_t at_the_end = 0;
    const auto note_memory = [&](const Reals& dy) {
      synchronize(device());  // which runs what `fuse` has put off
      at_the_end = live_bytes();
      return dy;
    };
    const auto f = [&](const Reals& t) {
      Reals y = with_gradient(stop_gradient(t), note_memory, t);
      for (int i = 0; i < 10; ++i) {
        y = flip(y * 0.5 + x, 0) - mean(y);
        static_cast<void>(sum(sin(exp(y))).item());
      }
      CHECK(live_bytes() - before < 2 * plane);
      for (int i = 0; i < 10; ++i) y = tanh(y);
      CHECK(live_bytes() - before < 11 * plane);
      return sum(y);
    };
    static_cast<void>(grad(f, x));
    CHECK(at_the_end - before < 3 * plane);
  }

  TEST_CASE("a long tape needs no deep stack, whether it is used or dropped") {
    const int steps = device().is_cuda() ? 100 : 50'000;
    const auto chain = [&](Reals y) {
      for (int i = 0; i < steps; ++i) y = y * y;
      return y;
    };
    run_on_small_stack([&] {
      CHECK(gradient([&](const Reals& t) { return sum(chain(t)); }, tensor({0, na})) == "[0, --]");
      CHECK(gradient([&](const Reals& t) { return t * chain(t).item(); }, tensor({1})) == "[1]");
    });
  }

  TEST_CASE("with_gradient takes the user's rule, and checks what it gives") {
    const auto centred = [](const Reals& t) {
      const Reals x = stop_gradient(t);
      return with_gradient(x - mean(x), [](const Reals& dy) { return dy - mean(dy); }, t);
    };
    CHECK(gradient([&](const Reals& t) { return slice(centred(t), {0}); }, tensor({1, na, 4})) == "[0.5, --, -0.5]");

    const auto root = [](const Reals& t) {
      const Reals y = sqrt(stop_gradient(t));
      return with_gradient(y, [y](const Reals& dy) { return dy / (2 * y); }, t);
    };
    CHECK(gradient([&](const Reals& t) { return sum(where(t > 0, root(t), 0)); }, tensor({-1, 0, 4})) ==
          "[0, 0, 0.25]");
    CHECK(shown(root(tensor({4}))) == "[2]");
    const auto same = [](const Reals& t) { return with_gradient(t * 1, [](const Reals& dy) { return dy; }, t); };
    CHECK(gradient([&](const Reals& t) { return sum(where(t <= 0, same(exp(t)), 1)); }, tensor({0, 1000})) == "[1, 0]");
    const auto unlisted = [](const Reals& a, const Reals& b) { return with_gradient(a * b, std::negate(), a); };
    CHECK_ERROR(grad(unlisted, tensor({1}), tensor({2})), ValueError, "mt::with_gradient", "not listed");
    CHECK_ERROR(grad([&](const Reals& t) { return grad(root, t); }, tensor({4})), ValueError, "mt::with_gradient",
                "no second derivative");

    const auto giving = [](const std::vector<Reals>& of_list) {
      const auto f = [&](const Reals& a, const std::vector<Reals>& list) {
        return with_gradient(tensor({0}), [&](const Reals& dy) { return std::pair(dy * 2, of_list); }, a, list);
      };
      const auto [da, dlist] = grad(f, tensor({1}), std::vector{tensor({1, na})});
      return shown(da) + shown(dlist[0]);
    };
    CHECK(giving({tensor({3, 4})}) == "[2][3, --]");
    CHECK_ERROR(giving({}), ShapeError, "mt::with_gradient", "argument 1 has 1 tensors");
    CHECK_ERROR(giving({tensor({3})}), ShapeError, "mt::with_gradient", "(2)", "(1)");
  }

  TEST_CASE("every part of unbind, chunk and split has its gradient") {
    const auto f = [](const Reals& t) {
      return sum(unbind(t, 1)[2]) + 2 * sum(chunk(t, 2)[1]) + 4 * sum(split(t, {0, 1, 2}, -1)[1]);
    };
    CHECK(gradient(f, tensor({{1, 1, 1}, {1, na, 1}})) == "[[4, 0, 1], [6, --, 3]]");
  }

  TEST_CASE("uniform and normal are permanent streams") {
    CHECK(to_vector(uniform<double>({2}, 42, device()), 0) ==
          std::vector<double>{0x1.a3f102fa9ac51p-1, 0x1.839335b2e643cp-3});
    CHECK(to_vector(normal<double>({2}, 42, device()), 0) ==
          std::vector<double>{0x1.bc658d1d34fd8p-1, 0x1.4bb28f2460564p-1});
    CHECK_ERROR(uniform<int>({2}, 1), ValueError, "mt::uniform", "int32");
    CHECK_ERROR(normal<float>({-1}, 1), ShapeError, "mt::normal");

    const index_t count = large_cases() ? 200'000 : 2000;
    const double error = 5 / std::sqrt(static_cast<double>(count));
    const Reals x = normal<double>({count}, 7, device());
    CHECK(std::abs(mean(x).item()) < error);
    CHECK(std::abs(var(x).item() - 1) < 1.5 * error);
    CHECK(std::abs(mean(abs(x) < 1).item() - std::erf(std::sqrt(0.5))) < error / 2);
    CHECK(std::abs(mean(slice(x, {range(0, {}, 2)}) * slice(x, {range(1, {}, 2)})).item()) < 1.5 * error);
    CHECK(static_cast<double>(amax(uniform<bfloat16>({count}, 7, device())).item()) < 1);
  }
}

}  // namespace mt::test
