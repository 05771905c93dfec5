// The interpreter of chains. A thread takes one packet through every step, and all threads take the same branches.
//
// The values between steps are in *slots* of shared memory, of which each thread has its own, so there is no barrier.
// Registers cannot be picked by a number that is known only at run time: the compiler would move them to local memory.
#pragma once

#include <type_traits>

#include "cuda/elementwise/chain_kinds.cuh"

namespace mt::cuda::chain {

using detail::Bits;

/// The types that the elements of a packet of `Width` may be moved as, and that may be computed in.
template <int Width>
using MovedAs = std::conditional_t<Width == most_lanes, Among<std::uint32_t, std::uint8_t, std::uint16_t>,
                                   Among<std::uint64_t, std::uint8_t, std::uint32_t, std::uint16_t>>;
using NarrowKernelTypes = Among<float, std::uint8_t, std::int32_t, std::uint32_t>;
template <int Width>
using ComputedIn = std::conditional_t<Width == most_lanes, NarrowKernelTypes,
                                      NarrowKernelTypes::And<double, std::int64_t, std::uint64_t>>;

MT_DEVICE int bytes_of(DType dtype) {
  int bytes = 0;
  AnyType::visit(dtype, [&]<class T>(std::type_identity<T>) { bytes = sizeof(T); });
  return bytes;
}

/// The bits of a functor's result for one lane.
template <class Functor, class T>
MT_DEVICE unsigned_t<sizeof(T)> apply(T a, [[maybe_unused]] T b, [[maybe_unused]] T c) {
  if constexpr (!math::HasKernel<Functor, T>) {
    MT_KERNEL_ASSERT(false);
    return 0;
  } else {
    const auto result = [&] {
      if constexpr (Functor::arity == 1) {
        return Functor::apply(a);
      } else if constexpr (Functor::arity == 2) {
        return Functor::apply(a, b);
      } else {
        return Functor::apply(a, b, c);
      }
    }();
    return bits_of(static_cast<std::conditional_t<Functor::is_predicate, bool, T>>(result));
  }
}

/// Every operation, a lane at a time. So each functor is compiled once, and not for each lane.
template <class T>
MT_OUTLINED unsigned_t<sizeof(T)> apply_any(Operation operation, T a, T b, T c) {
  switch (operation) {
#define MT_CASE(name, functor, rule) \
  case Operation::name: return apply<math::functor>(a, b, c);
    MT_DETAIL_OPERATIONS(MT_CASE)  // NOLINT(bugprone-branch-clone)
#undef MT_CASE
  }
  return 0;
}

/// Any conversion of one lane.
MT_OUTLINED inline Bits convert_any(DType to, DType from, Bits bits) {
  Bits result = 0;
  AnyType::visit(from, [&]<class From>(std::type_identity<From>) {
    AnyType::visit(
        to, [&]<class To>(std::type_identity<To>) { result = bits_of(math::convert<To>(element_of<From>(bits))); });
  });
  return result;
}

/// Calls `function` with the unsigned type of the size of `dtype`.
template <int Width, class Function>
MT_DEVICE void by_size(DType dtype, const Function& function) {
  const int bytes = bytes_of(dtype);
  MovedAs<Width>::visit(
      bytes == 4 ? DType::uint32 : (bytes == 1 ? DType::uint8 : (bytes == 2 ? DType::uint16 : DType::uint64)),
      function);
}

template <class K, int Width = K::width>
class Interpreter {
 public:
  using Slots = typename K::Slots;

  MT_DEVICE Interpreter(const Program& program, Slots& slots) : program_(program), slots_(slots) {}

  /// Leaves the results of the packet at `position` for `get`.
  MT_DEVICE void run(const Position& position) const {
    read_inputs(position);
#pragma unroll 1
    for (int i = 0; i < program_.steps; ++i) {
      const Step step = program_.step[i];
      if (step.action == Action::map) {
        std::conditional_t<K::is_lean, Among<float, std::uint8_t>, ComputedIn<Width>>::visit(
            step.from, [&]<class T>(std::type_identity<T>) { map<T>(step); });
      } else if (step.action == Action::choose) {
        MovedAs<Width>::visit(step.from, [&]<class U>(std::type_identity<U>) { choose<U>(step); });
      } else {
        convert(step);
      }
    }
  }

  template <class T>
  [[nodiscard]] MT_DEVICE Packet<T, Width> get(Home home) const {
    if (home < first_constant) return slot<T>(home);
    const T value = element_of<T>(program_.constants[home - first_constant]);
    return make_packet<T, Width>([&](int /*lane*/) { return value; });
  }

  /// The bits of each lane of a value.
  MT_DEVICE void get_bits(Home home, DType dtype, Bits (&lanes)[Width]) const {
    by_size<Width>(dtype, [&]<class U>(std::type_identity<U>) {
      const auto packet = get<U>(home);
#pragma unroll
      for (int lane = 0; lane < Width; ++lane) lanes[lane] = packet[lane];
    });
  }

 private:
  template <class T>
  [[nodiscard]] MT_DEVICE Packet<T, Width>& slot(Home home) const {
    void* const place = sizeof(T) == 1 ? static_cast<void*>(&slots_.bytes[home][threadIdx.x])
                                       : static_cast<void*>(&slots_.wide[home][threadIdx.x]);
    return *static_cast<Packet<T, Width>*>(place);
  }

  template <class T, class Element>
  MT_DEVICE void put(Home home, const Element& element) const {
    slot<T>(home) = make_packet<T, Width>(element);
  }

  /// Whole packets go straight to their slots, so that the loads of all inputs are in flight together.
  MT_DEVICE void read_inputs(const Position& position) const {
#pragma unroll 1
    for (int i = 0; i < program_.inputs; ++i) {
      const Input input = program_.input[i];
      MovedAs<Width>::visit(input.moved_as, [&]<class U>(std::type_identity<U>) {
        constexpr bool can_copy = sizeof(Packet<U, Width>) >= 4;
        if (position.is_flat(most_outputs + i)) {
          const auto* const packet = reinterpret_cast<const Packet<U, Width>*>(input.pointer) + position.packet();
          if constexpr (can_copy) {
            start_copy(&slot<U>(input.home), packet);
          } else {
            slot<U>(input.home) = *packet;
          }
          return;
        }
        const Stretch stretch = position.stretch(program_, most_outputs + i);
        if constexpr (can_copy) {
          const U* const first = reinterpret_cast<const U*>(input.pointer) + stretch.offset;
          if (is_whole_and_aligned<U, Width>(first, stretch)) return start_copy(&slot<U>(input.home), first);
        }
        slot<U>(input.home) = load<U, Width>({input.pointer, DType{}, 0}, stretch);
      });
    }
    finish_copies();
  }

  template <class T>
  MT_DEVICE void map(const Step& step) const {
    const auto a = get<T>(step.operands[0]);
    const auto b = get<T>(step.operands[1]);
    switch (step.operation) {
#define MT_CASE(name, functor, rule)                                                         \
  case Operation::name:                                                                      \
    if constexpr (is_inline<math::functor, T>) return map_inline<math::functor>(step, a, b); \
    break;
      MT_DETAIL_OPERATIONS(MT_CASE)  // NOLINT(bugprone-branch-clone)
#undef MT_CASE
    }
    MT_KERNEL_ASSERT(!K::is_lean);
    if constexpr (!K::is_lean) {
      using U = unsigned_t<sizeof(T)>;
      const auto c = get<T>(step.operands[2]);
      const auto bits =
          make_packet<U, Width>([&](int lane) { return apply_any(step.operation, a[lane], b[lane], c[lane]); });
      if (step.dtype == DType::boolean) {
        put<std::uint8_t>(step.home, [&](int lane) { return static_cast<std::uint8_t>(bits[lane]); });
      } else {
        slot<U>(step.home) = bits;
      }
    }
  }

  template <class Functor, class T>
  MT_DEVICE void map_inline(const Step& step, Packet<T, Width> a, Packet<T, Width> b) const {
    using Out = std::conditional_t<Functor::is_predicate, std::uint8_t, unsigned_t<sizeof(T)>>;
    const auto c = Functor::arity == 3 ? get<T>(step.operands[2]) : b;
    put<Out>(step.home, [&](int lane) { return static_cast<Out>(apply<Functor>(a[lane], b[lane], c[lane])); });
  }

  template <class U>
  MT_DEVICE void choose(const Step& step) const {
    const auto condition = get<bool>(step.operands[0]);
    const auto if_true = get<U>(step.operands[1]);
    const auto if_false = get<U>(step.operands[2]);
    put<U>(step.home, [&](int lane) { return condition[lane] ? if_true[lane] : if_false[lane]; });
  }

  MT_DEVICE void convert(const Step& step) const {
    if (is_inline_conversion(step.dtype, step.from)) {
      return InlineTypes::visit(step.from == DType::float32 ? step.dtype : step.from,
                                [&]<class T>(std::type_identity<T>) {
                                  if (step.from == DType::float32) {
                                    slot<T>(step.home) = converted<T>(get<float>(step.operands[0]));
                                  } else {
                                    slot<float>(step.home) = converted<float>(get<T>(step.operands[0]));
                                  }
                                });
    }
    if constexpr (!K::is_lean) {
      Bits lanes[Width] = {};
      get_bits(step.operands[0], step.from, lanes);
#pragma unroll
      for (int lane = 0; lane < Width; ++lane) lanes[lane] = convert_any(step.dtype, step.from, lanes[lane]);
      by_size<Width>(step.dtype, [&]<class U>(std::type_identity<U>) {
        put<U>(step.home, [&](int lane) { return static_cast<U>(lanes[lane]); });
      });
    }
  }

  const Program& program_;
  Slots& slots_;
};

}  // namespace mt::cuda::chain
