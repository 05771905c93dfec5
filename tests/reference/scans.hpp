// The scans and softmax, one line and one element at a time.
#pragma once

#include <functional>
#include <vector>

#include "reference/reductions.hpp"

namespace mt::test::plain {

using Line = std::vector<Cell>;

/// From a line to its results, of type `result`.
using LineRule = std::function<std::vector<Estimate>(const Line& line, DType result)>;

/// Applies `rule` to each line along `axis`. The result is exact, down to the sign of a zero, if no estimate has slack.
Array along(const Array& x, int axis, DType result, const LineRule& rule);

std::vector<Estimate> cumsum(const Line& line, DType result);
std::vector<Estimate> cumprod(const Line& line, DType result);
std::vector<Estimate> cummin(const Line& line, DType result);
std::vector<Estimate> cummax(const Line& line, DType result);
std::vector<Estimate> diff(const Line& line, DType result);
std::vector<Estimate> fill_forward(const Line& line, DType result);
std::vector<Estimate> fill_backward(const Line& line, DType result);
std::vector<Estimate> softmax(const Line& line, DType result);
std::vector<Estimate> log_softmax(const Line& line, DType result);

}  // namespace mt::test::plain
