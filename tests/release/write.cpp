// Saves the samples into the folder that is its argument. `check.py --rebuild` builds it with a released library.

#include <filesystem>

#include <mt/mt.hpp>

#include "samples.hpp"

int main(int argc, char** argv) {
  if (argc != 2) return 1;
  const std::filesystem::path folder = argv[1];
  release::visit_plain_samples([&]<class T>(const release::Sample<T>& sample) {
    auto x = mt::cast<T>(mt::from_range(sample.shape, sample.values));
    if (sample.is_specified != std::vector<bool>(sample.values.size(), true)) {
      x = keep_where(x, mt::from_range(sample.shape, sample.is_specified));
    }
    save(folder / (sample.name + ".npz"), x);
  });

  const mt::MaskedTensor<int> x = {{1, mt::na, 3}, {4, 5, 6}};
  save(folder / "transposed.npz", transpose(x));
  save(folder / "backward_slice.npz", slice(x, {mt::range(), mt::range({}, {}, -2)}));
  save(folder / "broadcast.npz", broadcast_to(slice(x, {0}), {2, 3}));
  save(folder / "unspecified.npz", mt::unspecified<int>({3}));
}
