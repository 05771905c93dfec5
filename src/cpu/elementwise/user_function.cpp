// `mt::map` on the CPU: the tile driver, with the loop that was compiled in the user's file as its kernel.
#include <algorithm>
#include <cstdint>
#include <cstring>
#include <vector>

#include "cpu/elementwise/tile_driver.hpp"
#include "cpu/runtime/backend.hpp"
#include "mt/detail/map_function.hpp"

namespace mt::cpu {

void CpuBackend::map_user_function(const detail::MapFunction& function, const detail::MapJob& job) {
  static_assert(detail::map_block <= largest_block);
  std::vector<DType> arguments(job.arity());
  std::ranges::transform(job.inputs, arguments.begin(), detail::argument_type, &detail::Source::dtype);
  const KernelTraits traits{
      .out = function.returned, .inputs = arguments, .block = detail::map_block, .is_streamed_by_driver = true};
  run_tiles(job, traits, [&](const DenseTile& tile) {
    detail::MapStretch stretch{
        .out = tile.out, .inputs = tile.inputs, .guard = nullptr, .size = tile.size, .specified = 0};
    const auto* const flags = reinterpret_cast<const std::uint8_t*>(tile.guard);
    if (flags != nullptr && std::memchr(flags, 0, tile.size) != nullptr) {
      const auto* const specified = static_cast<const std::uint8_t*>(std::memchr(flags, 1, tile.size));
      if (specified == nullptr) {
        std::memset(tile.out, 0, tile.size * size_of(function.returned));
        return;
      }
      stretch.guard = flags;
      stretch.specified = specified - flags;
    }
    function.run_on_host(function.object, stretch);
  });
}

}  // namespace mt::cpu
