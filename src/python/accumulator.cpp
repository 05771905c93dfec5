// The native state of Python's `Accumulator`.
#include "mt/accumulator.hpp"

#include <mutex>

#include "accumulator/statistics.hpp"
#include "python/binder.hpp"
#include "python/promotion.hpp"

namespace mt::detail::python {
namespace {

/// Calls run without the GIL, so threads take turns by the mutex.
class State {
 public:
  explicit State(Accumulation accumulation) : accumulation_(std::move(accumulation)) {}

  template <class Use>
  auto use(Use function) {
    return released(unbounded, [&] {
      const std::scoped_lock lock(mutex_);
      return function(accumulation_);
    });
  }

  Accumulation copy() {
    return use([](const Accumulation& accumulation) { return accumulation; });
  }

 private:
  Accumulation accumulation_;
  std::mutex mutex_;
};

template <class T>
T argument(nb::handle object) {
  return convert({"Accumulator", object}, As<T>());
}

void add(State& state, nb::handle given) {
  const auto chunk = argument<Tensor>(given);
  state.use([&](Accumulation& target) {
    if (chunk.dtype != target.dtype) {
      fail_type("Accumulator::add", "the chunk holds ", chunk.dtype, ", but the accumulator is for ", target.dtype);
    }
    add_chunk(target, chunk);
  });
}

void merge(State& state, State& given) {
  const Accumulation other = given.copy();
  state.use([&](Accumulation& target) {
    if (other.dtype != target.dtype) {
      fail_type("Accumulator::merge", "the other is for ", other.dtype, ", but this one is for ", target.dtype);
    }
    merge_into(target, other);
  });
}

Shown<Tensor> result(State& state, nb::handle name, nb::handle ddof, nb::handle min_count, nb::handle keepdims) {
  using enum Reduction;
  constexpr std::array reductions = {count, sum, mean, var, amin, amax};
  const Reduction reduction =
      reductions[Given{"Accumulator", name}.choice({"count", "sum", "mean", "var", "amin", "amax"})];
  const VarianceOptions options{argument<index_t>(ddof), argument<index_t>(min_count), argument<bool>(keepdims)};
  return to_python(state.use([&](const Accumulation& source) {
    return accumulated("Accumulator", reduction, source, reduced_type(reduction, source.dtype), options);
  }));
}

/// The shape and the bytes of the statistics, or None before the first chunk.
nb::object pack(State& state) {
  const Accumulation source = state.copy();
  if (source.statistics == nullptr) return nb::none();
  std::vector<std::byte> bytes(source.statistics->bytes());
  source.statistics->pack("pickle", bytes.data());
  return nb::make_tuple(to_python(source.statistics->shape()), nb::bytes(bytes.data(), bytes.size()));
}

void unpack(State& state, nb::handle given_shape, const nb::bytes& packed) {
  const auto shape = argument<Shape>(given_shape);
  const std::span bytes(static_cast<const std::byte*>(packed.data()), packed.size());
  state.use([&](Accumulation& target) {
    const Statistics blank = Statistics::blank("pickle", target.dtype, shape, target.device);
    if (blank.bytes() != bytes.size()) {
      fail<ValueError>("pickle", "an accumulator of shape ", shape, " has ", blank.bytes(), " bytes, not ",
                       bytes.size());
    }
    target.statistics = std::make_shared<Statistics>(blank.unpacked("pickle", bytes.data()));
  });
}

}  // namespace

void bind_accumulator(nb::module_& module) {
  nb::class_<State>(module, "_Accumulation")
      .def(
          "__init__",
          [](State* self, nb::handle dtype, nb::handle axis, nb::handle device) {
            new (self) State({argument<DType>(dtype), argument<Axes>(axis), argument<Device>(device), nullptr});
          },
          "dtype"_a, "axis"_a.none(), "device"_a.none())
      .def("add", add)
      .def("merge", merge)
      .def("result", result)
      .def("pack", pack)
      .def("unpack", unpack);
}

}  // namespace mt::detail::python
