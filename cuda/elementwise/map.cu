// Elementwise kernels. One kernel serves all the operations of a type, through a branch that every thread takes alike:
// that costs nothing beside the memory traffic, and keeps the build short.
//
// The guard is not read. A GPU neither traps on a hidden value nor lets it touch its neighbours.
#include "backend/elementwise_jobs.hpp"
#include "cuda/runtime/typed.cuh"
#include "math/operations.hpp"

namespace mt::cuda {
namespace {

using detail::MapJob;
using detail::Operation;

/// Costly functors get a kernel of their own, so that their registers do not limit the occupancy of the cheap ones.
template <class Functor>
inline constexpr bool is_costly =
    !Functor::is_predicate && (Functor::is_costly || Functor::domain == math::Domain::floating);

struct MapTask {
  PacketIndexer<1 + MapJob::builtin_inputs> packets;
  index_t plain_packets;  ///< this many leading packets are whole, aligned and of the kernel's type in every plane
  Target out;
  Source inputs[MapJob::builtin_inputs];
  int arity;
  Operation operation;
  bool is_predicate;
};

template <class T, int Width>
struct Operands {
  Packet<T, Width> inputs[MapJob::builtin_inputs];
  Packet<T, Width> values;
  Packet<bool, Width> flags;
};

template <class Functor, bool Costly, class T, int Width>
MT_DEVICE void apply(Operands<T, Width>& operands) {
  if constexpr (math::HasKernel<Functor, T> && is_costly<Functor> == Costly) {
    const auto element = [&](int lane) {
      if constexpr (Functor::arity == 1) {
        return Functor::apply(operands.inputs[0][lane]);
      } else if constexpr (Functor::arity == 2) {
        return Functor::apply(operands.inputs[0][lane], operands.inputs[1][lane]);
      } else {
        return Functor::apply(operands.inputs[0][lane], operands.inputs[1][lane], operands.inputs[2][lane]);
      }
    };
    if constexpr (Functor::is_predicate) {
      operands.flags = make_packet<bool, Width>(element);
    } else {
      operands.values = make_packet<T, Width>(element);
    }
  }
}

template <class T, int Width, bool Costly>
MT_KERNEL_IN(Costly ? 3 : 4)
map_packets(MT_PARAMETER(MapTask) task) {
  for (index_t i = thread_index(); i < task.packets.size; i += thread_count()) {
    // Finding a place and checking its alignment takes about 200 instructions, as long as the packets take to arrive.
    const bool is_plain = i < task.plain_packets;
    Place<1 + MapJob::builtin_inputs> place{};
    Operands<T, Width> operands{};
    if (is_plain) {
#pragma unroll
      for (int input = 0; input < MapJob::builtin_inputs; ++input) {
        if (input < task.arity) operands.inputs[input] = load_whole<T, Width>(task.inputs[input], i);
      }
    } else {
      place = task.packets[i];
#pragma unroll
      for (int input = 0; input < MapJob::builtin_inputs; ++input) {
        if (input < task.arity)
          operands.inputs[input] = read<T, Width, PromotedTo<T>>(task.inputs[input], place[1 + input]);
      }
    }
    switch (task.operation) {
#define MT_CASE(name, functor, rule) \
  case Operation::name: apply<math::functor, Costly>(operands); break;
      MT_DETAIL_OPERATIONS(MT_CASE)  // NOLINT(bugprone-branch-clone)
#undef MT_CASE
    }
    if (!Costly && task.is_predicate) {
      is_plain ? store_whole(task.out.pointer, i, operands.flags) : store(task.out.pointer, place[0], operands.flags);
    } else {
      is_plain ? store_whole(task.out.pointer, i, operands.values) : write(task.out, place[0], operands.values);
    }
  }
}

template <class T, int Width>
bool is_plain(const MapJob& job) {
  const auto is_dense = [&](int operand, const std::byte* pointer) {
    return job.loop.inner_stride(operand) == 1 && reinterpret_cast<std::uintptr_t>(pointer) % vector_bytes == 0;
  };
  bool plain = job.loop.rank == 1 && is_dense(0, job.out.pointer) &&
               (job.out.dtype == DType::boolean || has_bits_of<T>(job.out.dtype));
  for (int i = 0; i < job.arity(); ++i) {
    const Source& input = job.inputs[i];
    plain = plain && (input.pointer == nullptr || (is_dense(1 + i, input.pointer) && has_bits_of<T>(input.dtype)));
  }
  return plain;
}

template <class T, int Width>
void launch_map(CudaBackend& device, Operation operation, const MapJob& job) {
  MapTask task{.packets = {job.loop.with_operands(1 + MapJob::builtin_inputs), Width},
               .plain_packets = is_plain<T, Width>(job) ? job.loop.size() / Width : 0,
               .out = job.out,
               .inputs = {},
               .arity = job.arity(),
               .operation = operation,
               .is_predicate = detail::is_predicate(operation)};
  std::ranges::copy(job.inputs, task.inputs);
  const bool costly = math::visit(operation, [&]<class Functor>(Functor) {
    if (!math::HasKernel<Functor, T>) detail::unhandled(operation);
    return is_costly<Functor>;
  });
  launch(device, costly ? map_packets<T, Width, true> : map_packets<T, Width, false>, task.packets.size, task);
}

bool has_only_narrow_planes(const MapJob& job) {
  const auto is_narrow = [](const Source& input) { return input.pointer == nullptr || size_of(input.dtype) <= 2; };
  return size_of(job.out.dtype) <= 2 && std::all_of(job.inputs.begin(), job.inputs.end(), is_narrow);
}

}  // namespace

void CudaBackend::map(Operation operation, DType compute, const MapJob& job) {
  detail::visit(compute, [&]<class T>(std::type_identity<T>) {
    if constexpr (math::HasKernel<math::Less, T>) {
      // The 16-bit types are worked on in 32 bits, but still fill a whole load.
      if constexpr (sizeof(T) == 4) {
        if (has_only_narrow_planes(job)) return launch_map<T, full_width<std::uint16_t>>(*this, operation, job);
      }
      launch_map<T, full_width<T>>(*this, operation, job);
    } else {
      detail::unhandled(compute);
    }
  });
}

}  // namespace mt::cuda
