#include "cpu/sort/key_lines.hpp"

#include <atomic>
#include <cstdlib>
#include <cstring>
#include <numeric>

#include "core/storage.hpp"
#include "cpu/index/select_kernels.hpp"

namespace mt::cpu {
namespace {

using detail::Lines;
using math::divide_up;
using math::KeyCode;

/// Lines that are read together when they lie side by side, so that a cache line of floats is fetched once.
constexpr index_t most_grouped = 16;

/// Bounds the memory that a thread's group of lines takes.
constexpr index_t largest_group = index_t{1} << 21;

/// Caps the size of an allocation, as a broadcast line can be longer than any memory. This many keys still fail to be
/// allocated, but counting their bytes does not overflow.
constexpr index_t too_many_keys = index_t{1} << 56;

/// With this many lines for each thread, sharing out whole lines keeps all of them busy.
constexpr index_t lines_per_thread = 4;

template <class Key>
constexpr index_t tile_keys = tile_bytes / sizeof(Key);

template <class Key>
class KeyReader {
 public:
  KeyReader(const Lines& lines, const KeyCode<Key>& code)
      : code_(code), data_(lines.data, lines.data.dtype), mask_(lines.mask, DType::boolean) {}

  Block read_mask(const Tile& rows, const Tile& columns) {
    const auto mask = mask_.read_rows(rows.region(Lines::mask_operand), columns.region(Lines::mask_operand));
    return {.data = nullptr,
            .mask = reinterpret_cast<const bool*>(mask.pointer),
            .data_step = 0,
            .mask_step = mask.step,
            .rows = rows.size,
            .columns = columns.size};
  }

  Block read(const Tile& rows, const Tile& columns) {
    Block block = read_mask(rows, columns);
    const auto data = data_.read_rows(rows.region(Lines::data_operand), columns.region(Lines::data_operand));
    block.data = data.pointer;
    block.data_step = data.step;
    return block;
  }

  /// Appends the keys of the specified elements in `along` to each line of `kept`. Writes nothing past them, where
  /// another thread may be writing.
  void append(KeyLine<Key>* lines, const Tile& kept, const Tile& along) {
    const Block block = read(kept, along);
    for (index_t row = 0; row < block.rows; ++row) {
      KeyLine<Key>& line = lines[row];
      const bool* flags = block.mask + row * block.mask_step;
      const Coverage covered = kernels::coverage(flags, along.size);
      if (covered == Coverage::none) continue;
      const bool is_whole = covered == Coverage::all;
      const Block one{.data = block.data + row * block.data_step * code_.bytes,
                      .mask = flags,
                      .data_step = 0,
                      .mask_step = 0,
                      .rows = 1,
                      .columns = along.size};
      line.is_lossy |= key_kernels<Key>().encode(is_whole ? line.keys + line.size : keys_, 0, one, code_);
      if (line.positions != nullptr) {
        index_t* positions = is_whole ? line.positions + line.size : positions_;
        std::iota(positions, positions + along.size, along.position());
        if (!is_whole) pack(line.positions + line.size, positions_, flags, along.size);
      }
      line.size += is_whole ? along.size : pack(line.keys + line.size, keys_, flags, along.size);
    }
  }

 private:
  template <class T>
  static index_t pack(T* out, T* tile, const bool* flags, index_t size) {
    auto* bytes = reinterpret_cast<std::byte*>(tile);
    const index_t count = kernels::compress(bytes, bytes, flags, size, sizeof(T));
    std::memcpy(out, tile, count * sizeof(T));
    return count;
  }

  const KeyCode<Key>& code_;
  Reader data_;
  Reader mask_;
  ScratchOf<tile_keys<Key> * (sizeof(Key) + sizeof(index_t))> room_;
  Key* keys_ = reinterpret_cast<Key*>(room_.bytes());
  index_t* positions_ = reinterpret_cast<index_t*>(keys_ + tile_keys<Key>);
};

/// The memory for keys and positions. Each thread has room for a *group*, the lines that it reads together, and for one
/// spare line that those share.
template <class Key>
class Room {
 public:
  Room(const Lines& lines, bool with_positions, index_t threads, index_t group)
      // A cache line more, or lines whose length is a power of two would evict each other.
      : pitch_(round_up(lines.along.size(), widest_vector) + widest_vector / sizeof(Key)),
        group_(group),
        size_(threads * (group + 1) * pitch_),
        with_positions_(with_positions),
        memory_(
            allocate_bytes(lines.call, detail::host_allocator(),
                           std::min(size_, too_many_keys) * (sizeof(Key) + (with_positions ? sizeof(index_t) : 0)))) {}

  [[nodiscard]] KeyLine<Key> empty_line(index_t thread, index_t member) const {
    const index_t spare = thread * (group_ + 1) * pitch_;
    const index_t own = spare + (member + 1) * pitch_;
    auto* keys = reinterpret_cast<Key*>(memory_.pointer);
    if (!with_positions_) {
      return {.keys = keys + own,
              .spare = keys + spare,
              .positions = nullptr,
              .spare_positions = nullptr,
              .size = 0,
              .is_lossy = false,
              .is_threaded = false};
    }
    auto* positions = reinterpret_cast<index_t*>(keys + size_);
    return {.keys = keys + own,
            .spare = keys + spare,
            .positions = positions + own,
            .spare_positions = positions + spare,
            .size = 0,
            .is_lossy = false,
            .is_threaded = false};
  }

 private:
  index_t pitch_;
  index_t group_;
  index_t size_;
  bool with_positions_;
  detail::Memory memory_;
};

/// Fills `line` on all threads, which first count the values of their chunks to know where each begins.
template <class Key>
void read_long_line(KeyLine<Key>& line, const Lines& lines, const KeyCode<Key>& code, const Tile& place) {
  const Tiling along(lines.along, tile_keys<Key>);
  const index_t chunks = LineChunks(lines.along.size(), true).count();
  const auto for_each_tile = [&](const auto& function) {
    parallel_for(chunks, lines.along.size(), [&](index_t begin, index_t end) {
      KeyReader<Key> reader(lines, code);
      for (index_t chunk = begin; chunk < end; ++chunk) {
        const index_t last = along.count() * (chunk + 1) / chunks;
        for (index_t i = along.count() * chunk / chunks; i < last; ++i) function(reader, chunk, along[i]);
      }
    });
  };
  index_t counts[most_chunks] = {};
  for_each_tile([&](KeyReader<Key>& reader, index_t chunk, const Tile& tile) {
    counts[chunk] += kernels::count(reader.read_mask(place, tile).mask, tile.size);
  });
  KeyLine<Key> parts[most_chunks];
  for (index_t chunk = 0; chunk < chunks; line.size += counts[chunk++]) parts[chunk] = line;
  for_each_tile(
      [&](KeyReader<Key>& reader, index_t chunk, const Tile& tile) { reader.append(&parts[chunk], place, tile); });
  line.is_lossy = std::any_of(parts, parts + chunks, [](const KeyLine<Key>& part) { return part.is_lossy; });
  line.is_threaded = true;
}

}  // namespace

template <class Key>
void for_each_column_tile(const Lines& lines, const KeyCode<Key>& code,
                          const std::function<void(const Tile&, const ColumnTile<Key>&)>& function) {
  constexpr index_t vector_keys = widest_vector / sizeof(Key);
  const index_t length = lines.along.size();
  const index_t width = std::min(most_columns, tile_keys<Key> / length / (2 * vector_keys) * (2 * vector_keys));
  // A vector more, or rows would be a power of two apart and their loads would wait for each other's stores.
  const index_t step = width + vector_keys;
  const Tiling kept(lines.kept, width);
  const Tile whole = Tiling(lines.along, length)[0];
  parallel_for(kept.count(), lines.kept.size() * length, [&](index_t begin, index_t end) {
    KeyReader<Key> reader(lines, code);
    constexpr index_t most_keys = tile_keys<Key> * 3 / 2;
    ScratchOf<2 * most_keys * sizeof(Key)> room;
    Key* const keys = reinterpret_cast<Key*>(room.bytes());
    Key* const spare = keys + most_keys;
    std::uint8_t counts[most_columns];
    std::fill_n(keys, length * step, 0);  // whole vectors reach past the last column
    for (index_t index = begin; index < end; ++index) {
      const Tile tile = kept[index];
      const Block block = reader.read(whole, tile);
      const KeyColumns<Key> columns{keys, step, length, tile.size, block.mask, block.mask_step};
      key_kernels<Key>().count_columns(counts, columns);
      function(tile, {columns, counts, block, spare});
    }
  });
}

template <class Key>
void for_each_line(const Lines& lines, const KeyCode<Key>& code, bool with_positions,
                   const std::function<void(const Tile&, KeyLine<Key>)>& function) {
  const index_t length = lines.along.size();
  const index_t count = lines.kept.size();
  const Tiling places(lines.kept, 1);
  if (count < std::min(length / smallest_task, lines_per_thread * thread_limit())) {
    const Room<Key> room(lines, with_positions, 1, 1);
    for (index_t index = 0; index < count; ++index) {
      KeyLine<Key> line = room.empty_line(0, 0);
      read_long_line(line, lines, code, places[index]);
      function(places[index], line);
    }
    return;
  }

  const index_t threads = std::clamp<index_t>(std::min(count, count * length / smallest_task), 1, thread_limit());
  const bool is_strided = std::abs(lines.along.inner_stride(Lines::data_operand)) > 1;
  const index_t wanted = (is_strided ? largest_group : tile_keys<Key>) / length;
  const index_t group = std::clamp<index_t>(std::min(wanted, count / (lines_per_thread * threads)), 1, most_grouped);
  const Tiling kept(lines.kept, group);
  const Tiling along(lines.along, tile_keys<Key> / kept.full_size());
  const Room<Key> room(lines, with_positions, threads, kept.full_size());
  // The room belongs to a thread rather than to a task, so each thread takes tiles from a shared counter. It takes
  // several consecutive ones at a time, so that it reads memory in long stretches.
  const index_t tiles_at_once = divide_up(kept.count(), 16 * threads);
  std::atomic<index_t> next = 0;
  parallel_for(threads, count * length, [&](index_t thread, index_t /*end*/) {
    KeyReader<Key> reader(lines, code);
    KeyLine<Key> members[most_grouped];
    for (index_t first = next.fetch_add(tiles_at_once); first < kept.count(); first = next.fetch_add(tiles_at_once)) {
      for (index_t index = first; index < std::min(first + tiles_at_once, kept.count()); ++index) {
        const Tile tile = kept[index];
        for (index_t member = 0; member < tile.size; ++member) members[member] = room.empty_line(thread, member);
        for (index_t part = 0; part < along.count(); ++part) reader.append(members, tile, along[part]);
        for (index_t member = 0; member < tile.size; ++member) {
          function(places[tile.position() + member], members[member]);
        }
      }
    }
  });
}

template void for_each_column_tile(const Lines&, const KeyCode<std::uint32_t>&,
                                   const std::function<void(const Tile&, const ColumnTile<std::uint32_t>&)>&);
template void for_each_column_tile(const Lines&, const KeyCode<std::uint64_t>&,
                                   const std::function<void(const Tile&, const ColumnTile<std::uint64_t>&)>&);
template void for_each_line(const Lines&, const KeyCode<std::uint32_t>&, bool,
                            const std::function<void(const Tile&, KeyLine<std::uint32_t>)>&);
template void for_each_line(const Lines&, const KeyCode<std::uint64_t>&, bool,
                            const std::function<void(const Tile&, KeyLine<std::uint64_t>)>&);

}  // namespace mt::cpu
