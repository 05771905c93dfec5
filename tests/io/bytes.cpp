#include "bytes.hpp"

#include <unistd.h>

#include <cstddef>
#include <cstdlib>
#include <fstream>
#include <sstream>
#include <stdexcept>

namespace file_bytes {
namespace {

std::string little_endian(std::uint64_t number, std::size_t width) { return encode({number}).substr(0, width); }

std::uint32_t checksum(std::string_view bytes) {
  std::uint32_t remainder = 0xffffffffU;
  for (const char byte : bytes) {
    remainder ^= static_cast<unsigned char>(byte);
    for (int bit = 0; bit < 8; ++bit) remainder = (remainder >> 1U) ^ ((remainder & 1U) * 0xedb88320U);
  }
  return ~remainder;
}

/// One block in the fixed code of RFC 1951, in which only long runs of one byte are shortened.
std::string deflate(std::string_view bytes) {
  constexpr std::size_t longest_match = 258;
  std::string packed;
  std::size_t bit_count = 0;
  const auto put = [&](unsigned code, unsigned length) {
    for (unsigned bit = length; bit-- > 0; ++bit_count) {
      if (bit_count % 8 == 0) packed += '\0';
      packed.back() = static_cast<char>(packed.back() | (((code >> bit) & 1U) << (bit_count % 8)));
    }
  };
  put(0b110, 3);  // the last block, in the fixed code
  for (std::size_t i = 0; i < bytes.size();) {
    if (i > 0 && bytes.substr(i, longest_match) == std::string(longest_match, bytes[i - 1])) {
      put(0b11000101, 8);  // the longest match,
      put(0, 5);           // from one byte back
      i += longest_match;
    } else if (const unsigned literal = static_cast<unsigned char>(bytes[i++]); literal < 144) {
      put(0x30 + literal, 8);
    } else {
      put(0x190 + literal - 144, 9);
    }
  }
  put(0, 7);  // the end of the block
  return packed;
}

}  // namespace

Folder::Folder() {
  std::string name = std::filesystem::temp_directory_path() / "mt-test-XXXXXX";
  if (::mkdtemp(name.data()) == nullptr) throw std::runtime_error("cannot make " + name);
  path_ = name;
}

Folder::~Folder() {
  std::error_code ignored;
  std::filesystem::remove_all(path_, ignored);
}

std::vector<std::string> Folder::listing() const {
  std::vector<std::string> names;
  for (const auto& entry : std::filesystem::directory_iterator(path_)) names.push_back(entry.path().filename());
  std::ranges::sort(names);
  return names;
}

void write_file(const std::filesystem::path& path, std::string_view bytes) {
  std::ofstream(path, std::ios::binary) << bytes;
}

std::string read_file(const std::filesystem::path& path) {
  std::ostringstream bytes;
  bytes << std::ifstream(path, std::ios::binary).rdbuf();
  return bytes.str();
}

// One file is overwritten in place: making, emptying or removing one for each of thousands of samples waits on the
// disk.
const std::filesystem::path& sample_file(std::string_view bytes) {
  static const Folder folder;
  static const std::filesystem::path path = folder / "sample";
  if (!std::filesystem::exists(path)) write_file(path, "");
  std::fstream file(path, std::ios::binary | std::ios::in | std::ios::out);
  if (!(file << bytes << std::flush)) throw std::runtime_error("cannot write " + path.string());
  std::filesystem::resize_file(path, bytes.size());
  return path;
}

std::string npy_with_header(std::string_view dictionary, std::string_view data, int version) {
  return "\x93NUMPY" + little_endian(version, 2) + little_endian(dictionary.size(), version == 1 ? 2 : 4) +
         std::string(dictionary) + std::string(data);
}

std::string npy(std::string_view type, std::string_view shape, std::string_view data) {
  std::string dictionary =
      "{'descr': '" + std::string(type) + "', 'fortran_order': False, 'shape': " + std::string(shape) + ", }";
  dictionary.append(63 - ((10 + dictionary.size()) % 64), ' ');
  return npy_with_header(dictionary + '\n', data);
}

std::string zip(const std::vector<Member>& members, const ZipOptions& options) {
  const auto field = [&](std::uint64_t number) { return little_endian(options.zip64 ? 0xffffffffU : number, 4); };
  std::string body;
  std::string directory;
  for (const Member& member : members) {
    const std::string packed =
        options.method == deflated && !member.is_packed ? deflate(member.contents) : member.contents;
    const std::uint64_t size = member.claimed_size.value_or(member.contents.size());
    const std::string sizes = encode<std::uint64_t>({size, packed.size()});
    const std::string local_extra = options.zip64 ? encode<std::uint16_t>({1, 16}) + sizes : "";
    const std::string extra =
        options.zip64 ? encode<std::uint16_t>({1, 24}) + sizes + little_endian(body.size(), 8) : "";
    const std::string entry = little_endian(45, 2) + little_endian(options.flags, 2) +
                              little_endian(options.method, 2) + encode<std::uint16_t>({0, 33}) +
                              encode({checksum(member.contents)}) + field(packed.size()) + field(size) +
                              little_endian(member.name.size(), 2);
    for (const std::string& part : {"PK\1\2" + little_endian(45, 2), entry, little_endian(extra.size(), 2),
                                    std::string(10, '\0'), field(body.size()), member.name, extra}) {
      directory += part;
    }
    for (const std::string& part :
         {"PK\3\4" + entry, little_endian(local_extra.size(), 2), member.name, local_extra, packed}) {
      body += part;
    }
  }
  std::string archive = body + directory;
  if (options.zip64) {
    const std::uint64_t record = archive.size();
    archive += "PK\6\6" + little_endian(44, 8) + encode<std::uint16_t>({45, 45, 0, 0, 0, 0}) +
               encode<std::uint64_t>({members.size(), members.size(), directory.size(), body.size()});
    archive += "PK\6\7" + little_endian(0, 4) + encode({record}) + little_endian(1, 4);
  }
  return archive + "PK\5\6" + little_endian(0, 4) + little_endian(members.size(), 2) +
         little_endian(members.size(), 2) + field(directory.size()) + field(body.size()) +
         little_endian(options.comment.size(), 2) + options.comment;
}

bool mentions(const std::string& message, const std::string& words) {
  if (message.find(words) != std::string::npos) return true;
  MESSAGE("the message is \"", message, "\"");
  return false;
}

}  // namespace file_bytes
