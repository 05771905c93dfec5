// Gradients of products and fits, where size or conditioning matters.
#include "support/peak.hpp"
#include "support/unit.hpp"

namespace mt::test {
namespace {

using Reals = MaskedTensor<double>;

Reals random(const Shape& shape, std::uint64_t seed) { return normal<double>(shape, seed, device()); }

}  // namespace

TEST_SUITE("linalg") {
  TEST_CASE("attention has the gradient of its steps, and no NaN comes back through what it excludes") {
    const index_t length = device().is_cuda() ? 20 : 300;
    const Indices lengths = (Indices{4, 1, 0} * (length / 4)).to(device());
    const Indices positions = arange<index_t>(length, device());
    const Mask is_token = reshape(sequence_mask(lengths, length) & (positions % 7 != 3), {3, 1, length, 1});
    const Mask is_seen = (positions != 2) & (unsqueeze(positions, 1) - positions < length / 3);
    const auto tokens = [&](index_t heads, std::uint64_t seed) {
      return keep_where(random({3, heads, length, 5}, seed), is_token);
    };
    // The square root of the key and the value that no query sees is NaN.
    const Reals signs = unsqueeze(where(positions == 2, -1.0, 1.0), 1);
    const auto loss = [&](bool is_fused) {
      return [&, is_fused](const Reals& query, const Reals& k, const Reals& v) {
        const Reals key = sqrt(abs(k) * signs);
        const Reals value = sqrt(abs(v) * signs);
        if (is_fused) {
          return sum(sin(scaled_dot_product_attention(query, key, value,
                                                      {.mask = is_seen, .causal = Causal::top_left, .scale = 0.5})));
        }
        const Reals scores =
            keep_where(matmul(query, transpose(key)) * 0.5, is_seen & (positions <= unsqueeze(positions, 1)));
        return sum(sin(matmul(softmax(scores, -1), value)));
      };
    };
    for (const bool has_partial_rows : {false, true}) {
      const Reals query = has_partial_rows ? keep_where(tokens(2, 1), tokens(2, 4) < 1) : contiguous(tokens(2, 1));
      const auto [dq, dk, dv] = grad(loss(true), query, tokens(1, 2), tokens(1, 3));
      const auto [eq, ek, ev] = grad(loss(false), query, tokens(1, 2), tokens(1, 3));
      CHECK((allclose(dq, eq) && allclose(dk, ek) && allclose(dv, ev)));
      CHECK(amax(abs(slice(dk, {ellipsis, 2, range()}))).item() == 0);
    }
  }

  TEST_CASE("the gradient of attention takes memory that is linear in the length" *
            doctest::skip(!large_cases() || device().is_cuda())) {
    if (!is_new_counted) return;
    for (const double density : {1.0, 0.9}) {
      const auto bytes = [&](index_t length) {
        const auto x = keep_where(normal<float>({length, 16}, 1), uniform<float>({length, 16}, 2) < density);
        const auto f = [](const auto& t) {
          return sum(scaled_dot_product_attention(t, t, t, {.causal = Causal::top_left}));
        };
        return peak_bytes([&] { static_cast<void>(grad(f, x)); });
      };
      CHECK(bytes(4096) <= 2.5 * bytes(2048));
    }
  }

  TEST_CASE("a mean square has the gradients of a mean product, though its factor is applied later") {
    const Reals targets = keep_where(random({5, 4}, 1), random({5, 4}, 2) < 0.5);
    const auto loss = [&](bool squares) {
      return [&, squares](const Reals& a, const MaskedTensor<float>& b, const Reals& c) {
        const Reals errors = targets - (matmul(a, b) + c) - matmul(tanh(a), b);
        return 3 * mean(squares ? square(errors) : errors * errors) + sum(slice(c, {0}));
      };
    };
    const auto b = cast<float>(random({3, 4}, 4));
    const auto [da, db, dc] = grad(loss(true), random({5, 3}, 3), b, random({4}, 5));
    const auto [ea, eb, ec] = grad(loss(false), random({5, 3}, 3), b, random({4}, 5));
    CHECK((allclose(da, ea, 1e-12) && allclose(db, eb, 1e-5, 1e-6) && allclose(dc, ec, 1e-12)));
    const auto curvature = [&](bool squares) {
      return grad([&](const Reals& a) { return sum(std::get<0>(grad(loss(squares), a, b, random({4}, 5)))); },
                  random({5, 3}, 3));
    };
    CHECK(allclose(curvature(true), curvature(false), 1e-10));
  }

  TEST_CASE("the gradient of a shared weight stores no matrix for each batch" * doctest::skip(device().is_cuda())) {
    if (!is_new_counted) return;
    const Reals x = random({200, 2, 64}, 1);
    const Reals weight = random({64, 64}, 2);
    const auto slopes = [&] { static_cast<void>(grad([&](const Reals& w) { return sum(matmul(x, w)); }, weight)); };
    slopes();
    CHECK(peak_bytes(slopes) < 100 * weight.size() * index_t{sizeof(double)});
  }

  TEST_CASE("nor does that of shared keys" * doctest::skip(device().is_cuda())) {
    if (!is_new_counted) return;
    const Reals queries = random({500, 1, 16}, 1);
    const Reals keys = random({256, 16}, 2);
    const auto slopes = [&] {
      static_cast<void>(grad([&](const Reals& k) { return sum(scaled_dot_product_attention(queries, k, k)); }, keys));
    };
    slopes();
    CHECK(peak_bytes(slopes) < 100 * keys.size() * index_t{sizeof(double)});
  }

  TEST_CASE("the gradient of a fit keeps its digits for a line that covers little of the range") {
    // The slope of a line through two points a step apart is their difference.
    const Reals t = tensor({0, 1e9, 1e9 + 1});
    const auto slope = [&](const Reals& y) { return slice(polyfit(t, y, 1), {0}); };
    CHECK(allclose(grad(slope, tensor({na, 3, 5})), tensor({na, -1, 1}), 1e-12));
    const auto by_design = [&](const Reals& y) { return slice(lstsq(stack({t, ones_like(t)}, 1), y), {0}); };
    CHECK(allclose(grad(by_design, tensor({na, 3, 5})), tensor({na, -1, 1}), 1e-5));
  }
}

}  // namespace mt::test
