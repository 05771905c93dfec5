// Files made byte by byte from the published formats, with none of the library's code and none of miniz.
#pragma once

#include <doctest/doctest.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <filesystem>
#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>
#include <tuple>
#include <vector>

#include "mt/mt.hpp"

namespace file_bytes {

/// A fresh folder that goes with its contents.
class Folder {
 public:
  Folder();
  Folder(const Folder&) = delete;
  Folder& operator=(const Folder&) = delete;
  ~Folder();

  std::filesystem::path operator/(std::string_view name) const { return path_ / name; }

  /// The names in it, sorted.
  [[nodiscard]] std::vector<std::string> listing() const;

 private:
  std::filesystem::path path_;
};

void write_file(const std::filesystem::path& path, std::string_view bytes);
std::string read_file(const std::filesystem::path& path);

template <class T>
std::string encode(std::initializer_list<T> values, std::endian order = std::endian::little) {
  std::string bytes;
  for (const T value : values) {
    auto letters = std::bit_cast<std::array<char, sizeof(T)>>(value);
    if (order != std::endian::native) std::ranges::reverse(letters);
    bytes.append(letters.begin(), letters.end());
  }
  return bytes;
}

/// A .npy whose header is exactly `dictionary`.
std::string npy_with_header(std::string_view dictionary, std::string_view data, int version = 1);

/// A row-major .npy with the header that NumPy writes.
std::string npy(std::string_view type, std::string_view shape, std::string_view data);

struct Member {
  std::string name;
  std::string contents;
  std::optional<std::uint64_t> claimed_size = {};  ///< to make the directory lie
  bool is_packed = false;                          ///< the contents are a deflate stream already
};

inline constexpr int stored = 0;
inline constexpr int deflated = 8;

struct ZipOptions {
  int method = stored;
  bool zip64 = false;
  int flags = 0;
  std::string comment = {};
};

std::string zip(const std::vector<Member>& members, const ZipOptions& options = {});

/// A file that holds `bytes` until the next call, and whose name says nothing of its format.
const std::filesystem::path& sample_file(std::string_view bytes);

template <class T>
mt::MaskedTensor<T> loaded(std::string_view bytes) {
  return mt::load<T>(sample_file(bytes));
}

/// The message of the IoError that `call` throws, which must name `path`; empty if it throws none.
template <class Call>
std::string io_error_of(const std::filesystem::path& path, Call call) {
  try {
    call();
  } catch (const mt::IoError& error) {
    std::string message = error.what();
    CHECK_MESSAGE(message.find(path.string()) != std::string::npos, message);
    return message;
  }
  return "";
}

/// Why `bytes` do not load; empty if they do.
template <class T = double>
std::string refusal(std::string_view bytes) {
  const std::filesystem::path& path = sample_file(bytes);
  return io_error_of(path, [&] { std::ignore = mt::load<T>(path); });
}

/// For `CHECK(mentions(message, "words"))`, which shows the message when it fails.
bool mentions(const std::string& message, const std::string& words);

}  // namespace file_bytes
