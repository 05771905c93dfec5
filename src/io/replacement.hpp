// Replacing a file atomically: write a temporary file beside it, flush that to disk, and rename it over the old one.
#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>

#include "io/descriptor.hpp"

namespace mt::detail::io {

/// The next contents of a file, gathered in a temporary file beside it. Whether `commit` is never reached or the
/// machine stops, the path holds the whole of the old contents or the whole of the new.
class Replacement {
 public:
  explicit Replacement(const std::filesystem::path& path);
  Replacement(const Replacement&) = delete;
  Replacement& operator=(const Replacement&) = delete;
  ~Replacement();

  void write_at(std::uint64_t position, const void* bytes, std::size_t count);
  void commit();

  /// Throws the IoError that names this file.
  [[noreturn]] void give_up(std::string_view cause) const;

 private:
  [[nodiscard]] std::filesystem::path follow_links(std::filesystem::path path) const;
  void create_temporary(unsigned permissions);
  void inherit_attributes();

  std::string name_;
  std::filesystem::path target_;
  std::filesystem::path temporary_;  ///< empty when there is nothing to clear away
  Descriptor descriptor_;
};

}  // namespace mt::detail::io
