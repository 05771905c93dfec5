// Scattering with `update`, where the last of the indices that name a place wins. Both steps are parallel over the
// indices:
//
// 1. Each index *claims* its place, by an atomic maximum of its own position. The outcome does not depend on timing.
// 2. Each index that finds its own position in the claim writes its source.
//
// Where the indices are few beside the places, the claims are a hash table with linear probing.
#include <bit>

#include "cuda/index/places.cuh"

namespace mt::cuda {
namespace {

using detail::ScatterJob;

/// With more places than this for each index, a hash table is cheaper than clearing a claim for each place.
constexpr index_t places_per_index = 16;

struct ScatterTask {
  ScatterJob job;
  Positions positions;
  DistinctLines lines;
  Counter* faults;
  Counter* claims;  ///< one more than the last position that names each place
  index_t cells;    ///< of the hash table, whose keys follow the claims; 0 if each place has a claim

  /// `key_in(cell, key)` gives the key that a cell holds, or 0 if the cell has just been taken for `key`.
  template <class KeyIn>
  [[nodiscard]] MT_DEVICE Counter* claim(const Triple& at, index_t place, const KeyIn& key_in) const {
    const Triple line = lines.shared(at);
    const index_t number = (line.outer * job.lookup.extent + place) * lines.inner + line.inner;
    if (cells == 0) return claims + number;
    const auto key = static_cast<Counter>(number) + 1;
    for (std::uint64_t probe = detail::scrambled(number);; ++probe) {
      Counter* const candidate = claims + (probe & static_cast<std::uint64_t>(cells - 1));
      const Counter found = key_in(candidate + cells, key);
      if (found == 0 || found == key) return candidate;
    }
  }
};

MT_KERNEL make_claims(MT_PARAMETER(ScatterTask) task) {
  // Go from the end, and read before the atomic. Where many indices name one place, nearly all then see that they have
  // lost, and do not queue for it.
  for (index_t i = task.positions.size() - 1 - thread_index(); i >= 0; i -= thread_count()) {
    const Triple at = task.positions[i];
    const index_t place = checked(task.job.lookup.place(at), task.faults);
    if (place < 0) continue;
    Counter* claim = task.claim(at, place, [](Counter* cell, Counter key) { return atomicCAS(cell, Counter{0}, key); });
    const auto own = static_cast<Counter>(at.along) + 1;
    if (load_relaxed(claim) < own) atomicMax(claim, own);
  }
}

template <class T, int Width>
MT_KERNEL write_winners(MT_PARAMETER(ScatterTask) task) {
  const ScatterJob& job = task.job;
  for (index_t i = thread_index(); i < task.positions.size(); i += thread_count()) {
    const Triple at = task.positions[i];
    const unsigned lanes = Width == 1 ? 1 : first_lanes(job.lookup.shape.inner - at.inner, Width);
    // Loaded before they are known to be needed, so that they arrive while the index and the claim do.
    const auto values = load_at<T, Width>(job.data, at, lanes);
    const auto flags = load_at<bool, Width>(job.mask, at, lanes);
    const index_t place = job.lookup.place(at);
    if (place < 0) continue;
    const Counter* claim = task.claim(at, place, [](const Counter* cell, Counter /*key*/) { return *cell; });
    if (*claim != static_cast<Counter>(at.along) + 1) continue;
    const Stretch stretch{job.out_offset(at, place), Width == 1 ? 1 : job.out_strides.inner, lanes};
    store(job.out.pointer, stretch, values);
    if (job.out_mask != nullptr) store(job.out_mask, stretch, flags);
  }
}

}  // namespace

bool CudaBackend::scatter(const ScatterJob& job) {
  const Lookup& lookup = job.lookup;
  const DistinctLines lines(lookup);
  const Positions distinct({lines.outer, lookup.shape.along, lines.inner});
  const bool is_sparse = lookup.extent / places_per_index > lookup.shape.along;
  const auto cells = static_cast<index_t>(is_sparse ? std::bit_ceil(2 * static_cast<Counter>(distinct.size())) : 0);
  const Faults faults(*this, is_sparse ? 2 * cells : lines.outer * lookup.extent * lines.inner);
  ScatterTask task{job, distinct, lines, faults.counter(), faults.counter() + 1, cells};
  launch(*this, make_claims, task.positions.size(), task);
  visit_packet(lookup, job.out.dtype,
               [&]<class T, int Width>(std::type_identity<T>, std::integral_constant<int, Width>) {
                 task.positions = Positions(lookup.shape, Width);
                 launch(*this, write_winners<T, Width>, task.positions.size(), task);
               });
  return job.is_checked || faults.are_none();
}

}  // namespace mt::cuda
