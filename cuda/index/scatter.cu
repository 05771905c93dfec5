// Scattering with `update`, where the last of the indices that name a place wins. Both steps are parallel over the
// indices:
//
// 1. Each index *claims* its place, by an atomic maximum of its own position. The outcome does not depend on timing.
// 2. Each index that finds its own position in the claim writes its source.
#include "cuda/index/places.cuh"

namespace mt::cuda {
namespace {

using detail::ScatterJob;

/// With more places than this for each index, clearing only the claims that will be used is cheaper than a fill...
constexpr index_t places_per_index = 16;

/// ...unless the fill is as quick as a launch.
constexpr index_t smallest_sparse_target = 262144;

struct ScatterTask {
  ScatterJob job;
  Positions positions;
  DistinctLines lines;
  Counter* faults;
  Counter* claims;  ///< one more than the last position that names each place

  [[nodiscard]] MT_DEVICE Counter* claim(const Triple& at, index_t place) const {
    const Triple line = lines.shared(at);
    return claims + (line.outer * job.lookup.extent + place) * lines.inner + line.inner;
  }
};

MT_KERNEL clear_claims(MT_PARAMETER(ScatterTask) task) {
  for (index_t i = thread_index(); i < task.positions.size(); i += thread_count()) {
    const Triple at = task.positions[i];
    const index_t place = task.job.lookup.place(at);
    if (place >= 0) atomicExch(task.claim(at, place), Counter{0});
  }
}

MT_KERNEL make_claims(MT_PARAMETER(ScatterTask) task) {
  // Go from the end, and read before the atomic. Where many indices name one place, nearly all then see that they have
  // lost, and do not queue for it.
  for (index_t i = task.positions.size() - 1 - thread_index(); i >= 0; i -= thread_count()) {
    const Triple at = task.positions[i];
    const index_t place = checked(task.job.lookup.place(at), task.faults);
    if (place < 0) continue;
    Counter* claim = task.claim(at, place);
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
    if (place < 0 || *task.claim(at, place) != static_cast<Counter>(at.along) + 1) continue;
    const Stretch stretch{job.out_offset(at, place), 1, lanes};
    store(job.out.pointer, stretch, values);
    if (job.out_mask != nullptr) store(job.out_mask, stretch, flags);
  }
}

}  // namespace

bool CudaBackend::scatter(const ScatterJob& job) {
  const Lookup& lookup = job.lookup;
  const DistinctLines lines(lookup);
  const index_t places = lines.outer * lookup.extent * lines.inner;
  const bool is_sparse = places >= smallest_sparse_target && lookup.extent / places_per_index > lookup.shape.along;
  const Faults faults(*this, places, !is_sparse);
  ScatterTask task{job, Positions({lines.outer, lookup.shape.along, lines.inner}), lines, faults.counter(),
                   faults.counter() + 1};
  if (is_sparse) launch(*this, clear_claims, task.positions.size(), task);
  launch(*this, make_claims, task.positions.size(), task);
  visit_packet(lookup, job.out.dtype,
               [&]<class T, int Width>(std::type_identity<T>, std::integral_constant<int, Width>) {
                 task.positions = Positions(lookup.shape, Width);
                 launch(*this, write_winners<T, Width>, task.positions.size(), task);
               });
  return faults.are_none();
}

}  // namespace mt::cuda
