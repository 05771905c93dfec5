// The C interface that library.py loads, and the reading of a call's options.
#include <array>
#include <exception>
#include <sstream>

#include "differential/call.hpp"
#include "support/settings.hpp"

namespace mt::differential {

bool Call::has(const char* option) const { return options.contains(option); }

const std::string& Call::text(const char* option) const {
  if (!has(option)) throw std::invalid_argument(name + " needs the option " + option);
  return options.at(option);
}

index_t Call::integer(const char* option) const { return std::stoll(text(option)); }

bool Call::flag(const char* option) const { return integer(option) != 0; }

double Call::real(const char* option) const { return std::stod(text(option)); }

Shape Call::shape(const char* option) const {
  Shape values;
  std::istringstream words(text(option));
  for (index_t value = 0; words >> value;) values.push_back(value);
  return values;
}

std::optional<detail::Value> Call::number() const {
  if (!has("number")) return {};
  return real("number");
}

int Call::axis() const { return static_cast<int>(integer("axis")); }

Axes Call::axes() const {
  if (!has("axes")) return all_axes;
  const Shape listed = shape("axes");
  return std::vector<int>(listed.begin(), listed.end());
}

std::vector<Slice> Call::region() const {
  const auto bound = [](const std::string& word) {
    return word == "None" ? std::optional<index_t>() : std::optional<index_t>(std::stoll(word));
  };
  std::vector<Slice> slices;
  std::istringstream words(text("region"));
  for (std::string word, start, stop, step; words >> word;) {
    if (word == "range" && words >> start >> stop >> step) {
      slices.push_back(range(bound(start), bound(stop), std::stoll(step)));
    } else {
      slices.emplace_back(std::stoll(word));
    }
  }
  return slices;
}

Window Call::window() const { return {shape("kernel"), shape("stride"), shape("padding"), shape("dilation")}; }

Results first_known(Call& call, std::initializer_list<Family> families) {
  for (const Family family : families) {
    Results results = family(call);
    if (results.is_known) return results;
  }
  return {};
}

/// A tensor on the host, with strides in elements. library.py declares the same layout.
struct Array {
  index_t type;
  index_t rank;
  index_t is_copied;  ///< into the library's own memory, which results may then take over
  const void* data;
  const void* mask;  ///< null for no gaps
  std::array<index_t, max_rank> shape;
  std::array<index_t, max_rank> data_strides;
  std::array<index_t, max_rank> mask_strides;
};

namespace {

/// More than one, so that large cases are split on any machine.
constexpr int thread_count = 3;

Results latest;

Tensor to_tensor(const Array& array) {
  const auto first = [&](const auto& values) {
    return Shape(std::vector<index_t>(values.begin(), values.begin() + array.rank));
  };
  const auto type = static_cast<DType>(array.type);
  Strided<bool> mask;
  if (array.mask != nullptr) mask = {static_cast<const bool*>(array.mask), first(array.mask_strides)};
  Tensor x = detail::borrow(type, first(array.shape), {array.data, first(array.data_strides)}, mask, Device::cpu(), {});
  if (array.is_copied != 0) x = detail::cast(std::move(x), type);
  return detail::to_device(std::move(x), test::device());
}

Results results_of(Call& call) {
  Results results = first_known(call, {call_moving, call_elementwise, call_along_axes, call_analysis});
  if (!results.is_known) throw std::invalid_argument("the module has no " + call.name + " for this type");
  return results;
}

/// The gradient of each floating input. The last input is the cotangent of the call's first result.
Results gradients_of(Call& call) {
  const Tensor dy = call.inputs.back();
  call.inputs.pop_back();
  detail::Derivative derivative("vjp");
  for (Tensor& input : call.inputs) {
    if (is_floating(input.dtype)) input = derivative.watch(input);
  }
  Results results = results_of(call);
  derivative.finish(results.tensors[0]);
  results.tensors = derivative.pull(dy);
  return results;
}

}  // namespace

/// Makes a call, and gives the message of its error or null. `options` has names and values in turn, and then a null.
extern "C" const char* make_call(const char* name, index_t type, const Array* inputs, index_t input_count,
                                 const char* const* options) {
  static std::string message;
  try {
    set_num_threads(thread_count);
    Call call{name, static_cast<DType>(type), {}, {}};
    for (index_t i = 0; i < input_count; ++i) call.inputs.push_back(to_tensor(inputs[i]));
    for (; *options != nullptr; options += 2) call.options[options[0]] = options[1];
    latest = call.has("pulls") ? gradients_of(call) : results_of(call);
    for (Tensor& result : latest.tensors) result = detail::to_device(std::move(result), Device::cpu());
    return nullptr;
  } catch (const std::exception& error) {
    message = error.what();
    return message.c_str();
  }
}

/// Describes a result of the latest call, or says that it has fewer. The memory lasts as long as that of the inputs.
extern "C" bool read_result(std::size_t position, Array* array) {
  if (position >= latest.tensors.size()) return false;
  const Tensor& x = latest.tensors[position];
  array->type = static_cast<index_t>(x.dtype);
  array->rank = x.rank();
  array->data = detail::address(x.data, x.device);
  array->mask = detail::address(x.mask, x.device);
  for (int axis = 0; axis < x.rank(); ++axis) {
    array->shape[axis] = x.shape[axis];
    array->data_strides[axis] = x.data.strides[axis];
    array->mask_strides[axis] = x.mask.strides[axis];
  }
  return true;
}

extern "C" void release_results() { latest = {}; }

}  // namespace mt::differential
