// Where the bytes of one array come from, and how a file is refused.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <utility>

#include "core/fail.hpp"

namespace mt::detail::io {

/// What an error about a file names: the user's call, and in `words` the file or a member of it.
struct Subject {
  const char* call;
  std::string words;
};

/// Throws an IoError whose sentence is `subject` followed by `predicate`.
template <class... Pieces>
[[noreturn]] void refuse(const Subject& subject, const Pieces&... predicate) {
  fail<IoError>(subject.call, subject.words, " ", predicate...);
}

/// Words from a file, made fit for a message: quoted, short, and free of control characters.
inline std::string excerpt(std::string_view words) {
  constexpr std::size_t longest = 60;
  std::string result = "'";
  for (const char letter : words.substr(0, longest)) result += letter >= ' ' && letter <= '~' ? letter : '?';
  return result + (words.size() > longest ? "...'" : "'");
}

/// Some of the `count` names that a file has, for a message: "the members 'a', 'b'" or "no members".
template <class NameAt>
std::string listing(std::string_view things, std::size_t count, NameAt name_at) {
  constexpr std::size_t most_listed = 32;
  if (count == 0) return text("no ", things);
  std::string list = text("the ", things);
  for (std::size_t i = 0; i < count && i < most_listed; ++i) list += text(i == 0 ? " " : ", ", excerpt(name_at(i)));
  return count > most_listed ? text(list, " and ", count - most_listed, " more") : list;
}

/// A whole file or a member of an archive, read from front to back.
class Source {
 public:
  Source(const Source&) = delete;
  Source& operator=(const Source&) = delete;
  virtual ~Source() = default;

  /// The subject of a refusal.
  [[nodiscard]] const Subject& name() const { return name_; }

  [[nodiscard]] std::uint64_t remaining() const { return size_ - position_; }

  /// Refuses the file unless it has `count` more bytes. This comes before any allocation that a header sizes.
  void require(std::uint64_t count, std::string_view part) const {
    if (count > remaining()) {
      refuse(name_, "is cut short: ", part, " needs ", count, " bytes, but ", remaining(), " are left");
    }
  }

  /// Reads exactly `count` bytes, or refuses the file, saying which `part` is incomplete.
  void read(void* destination, std::size_t count, std::string_view part) {
    require(count, part);
    if (count > 0) fetch(position_, destination, count);
    position_ += count;
  }

 protected:
  Source(Subject name, std::uint64_t size) : name_(std::move(name)), size_(size) {}

 private:
  virtual void fetch(std::uint64_t position, void* destination, std::size_t count) = 0;

  Subject name_;
  std::uint64_t size_;
  std::uint64_t position_ = 0;
};

}  // namespace mt::detail::io
