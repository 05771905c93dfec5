// Gathering: a thread for each element, or for each packet of a row that one index names.
#include <optional>

#include "cuda/index/places.cuh"

namespace mt::cuda {
namespace {

using detail::GatherJob;

/// Packets that a thread has in flight together. Each takes two dependent loads: of its index, and then of its data.
template <int Width>
constexpr int packets_at_once = Width == 1 ? 4 : 2;

struct GatherTask {
  GatherJob job;
  Positions positions;
  Counter* faults;
};

template <class T, int Width>
MT_KERNEL gather_packets(MT_PARAMETER(GatherTask) task) {
  constexpr int count = packets_at_once<Width>;
  const GatherJob& job = task.job;
  const Lookup& lookup = job.lookup;
  const index_t size = task.positions.size();
  for (index_t start = index_t{blockIdx.x} * block_threads * count + threadIdx.x; start < size;
       start += thread_count() * count) {
    Triple positions[count] = {};
    index_t indices[count] = {};
    bool specified[count] = {};
#pragma unroll
    for (int k = 0; k < count; ++k) {
      if (start + k * block_threads >= size) continue;
      positions[k] = task.positions[start + k * block_threads];
      indices[k] = integer_at(lookup.indices.source, lookup.indices.offset(positions[k]));
      specified[k] = detail::element_at<bool>(lookup.mask.source, lookup.mask.offset(positions[k]));
    }
    const auto lanes = [&](int k) {
      return Width == 1 ? 1 : first_lanes(lookup.shape.inner - positions[k].inner, Width);
    };
    Packet<T, Width> values[count] = {};
    Packet<bool, Width> flags[count] = {};
#pragma unroll
    for (int k = 0; k < count; ++k) {
      const Triple from{positions[k].outer, checked(lookup.place(indices[k], specified[k]), task.faults),
                        positions[k].inner};
      if (from.along < 0) continue;
      values[k] = load_at<T, Width>(job.data, from, lanes(k));
      if (job.out_mask != nullptr) flags[k] = load_at<bool, Width>(job.mask, from, lanes(k));
    }
#pragma unroll
    for (int k = 0; k < count; ++k) {
      if (start + k * block_threads >= size) continue;
      const Triple& at = positions[k];
      const index_t offset = Width == 1 ? start + k * block_threads
                                        : (at.outer * lookup.shape.along + at.along) * lookup.shape.inner + at.inner;
      store(job.out, {offset, 1, lanes(k)}, values[k]);
      if (job.out_mask != nullptr) store(job.out_mask, {offset, 1, lanes(k)}, flags[k]);
    }
  }
}

}  // namespace

bool CudaBackend::gather(const GatherJob& job) {
  std::optional<Faults> faults;
  if (!job.is_checked) faults.emplace(*this);
  visit_packet(job.lookup, job.data.source.dtype,
               [&]<class T, int Width>(std::type_identity<T>, std::integral_constant<int, Width>) {
                 const Positions positions(job.lookup.shape, Width);
                 launch(*this, gather_packets<T, Width>, divide_up(positions.size(), packets_at_once<Width>),
                        {job, positions, faults ? faults->counter() : nullptr});
               });
  return !faults || faults->are_none();
}

}  // namespace mt::cuda
