#include "io/zip_reader.hpp"

#include <algorithm>
#include <new>
#include <string_view>
#include <vector>

namespace mt::detail::io {
namespace {

/// Deflate's densest code gives 258 bytes for two bits. miniz up to 3.1.1 does not hold a damaged stream to that, and
/// gives zeros for as long as it is asked.
constexpr std::uint64_t greatest_expansion = 1032;

/// A member's stated size is trusted up to this many times the bytes that have been seen of it. The greatest expansion
/// would let a corrupt file of 10 MB ask for 10 GB. So a member that states more is first inflated, and
/// thrown away, up to an eighth of its size: that costs at most an eighth more time, and no memory.
constexpr std::uint64_t trusted_expansion = 8;

/// Small enough that the checksum finds the bytes still in the cache.
constexpr std::size_t block_bytes = std::size_t{1} << 18U;

/// An archive ends in a record and then a comment. miniz does not notice a cut in the comment.
bool has_whole_ending(const InputFile& file) {
  constexpr std::size_t record_bytes = 22;
  constexpr std::size_t longest_ending = record_bytes + 0xffff;
  const std::string tail =
      file.peek(file.size() - std::min<std::uint64_t>(file.size(), longest_ending), longest_ending);
  if (tail.size() < record_bytes) return false;
  const std::size_t record = tail.rfind("PK\5\6", tail.size() - record_bytes);
  if (record == std::string::npos) return false;
  const std::size_t comment = record + record_bytes;
  const auto byte_at = [&](std::size_t i) -> std::size_t { return static_cast<unsigned char>(tail[i]); };
  return comment + byte_at(comment - 2) + (256 * byte_at(comment - 1)) <= tail.size();
}

}  // namespace

ZipReader::ZipReader(const InputFile& file) : file_(&file) {
  if (!has_whole_ending(file)) refuse(name(), "is cut short: the end of its ZIP directory is missing");
  archive_.m_pRead = read_callback;
  archive_.m_pIO_opaque = this;
  if (mz_zip_reader_init(&archive_, file.size(), MZ_ZIP_FLAG_DO_NOT_SORT_CENTRAL_DIRECTORY) == MZ_FALSE) {
    refuse_as_corrupt(name());
  }
}

ZipReader::~ZipReader() { mz_zip_reader_end(&archive_); }

std::size_t ZipReader::read_callback(void* reader, mz_uint64 position, void* destination, std::size_t count) {
  auto& self = *static_cast<ZipReader*>(reader);
  return self.guard_.run([&] {
    if (position > self.file_->size()) refuse(self.name(), "is corrupt: its ZIP directory points past its end");
    self.file_->read_at(position, destination, count);
    return count;
  });
}

mz_zip_archive_file_stat ZipReader::describe(unsigned index) {
  mz_zip_archive_file_stat entry{};
  if (mz_zip_reader_file_stat(&archive_, index, &entry) == MZ_FALSE) refuse_as_corrupt(name());
  return entry;
}

void ZipReader::refuse_as_corrupt(const Subject& subject) {
  guard_.rethrow();
  const mz_zip_error error = mz_zip_get_last_error(&archive_);
  if (error == MZ_ZIP_ALLOC_FAILED) throw std::bad_alloc();
  // miniz sets no error for a deflate stream that is malformed or ends early.
  refuse(subject,
         "is corrupt: ", mz_zip_get_error_string(error == MZ_ZIP_NO_ERROR ? MZ_ZIP_DECOMPRESSION_FAILED : error));
}

ZipMember::ZipMember(ZipReader& reader, unsigned index) : ZipMember(reader, reader.describe(index)) {}

ZipMember::ZipMember(ZipReader& reader, const mz_zip_archive_file_stat& entry)
    : Source({reader.name().call, text("member ", excerpt(entry.m_filename), " of ", reader.name().words)},
             entry.m_uncomp_size),
      reader_(&reader) {
  const bool is_stored = entry.m_method == 0;
  if (entry.m_is_encrypted != MZ_FALSE) refuse(name(), "is encrypted");
  if (!is_stored && entry.m_method != MZ_DEFLATED) {
    refuse(name(), "uses ZIP compression method ", entry.m_method, ", but only stored and deflated members load");
  }
  const bool is_possible = is_stored ? entry.m_uncomp_size == entry.m_comp_size
                                     : entry.m_uncomp_size / greatest_expansion <= entry.m_comp_size;
  if (entry.m_comp_size > reader.file_->size() || !is_possible) {
    refuse(name(), "is corrupt: it claims ", entry.m_uncomp_size, " bytes, packed into ", entry.m_comp_size,
           ", in a file of ", reader.file_->size());
  }
  if (const std::uint64_t proof = entry.m_uncomp_size / trusted_expansion; proof > entry.m_comp_size) {
    restart(entry.m_file_index);
    discard(proof);
  }
  restart(entry.m_file_index);
}

void ZipMember::restart(unsigned index) {
  stream_.reset();
  // Abandoning a stream that had been inflated to its end can leave an error behind.
  mz_zip_clear_last_error(&reader_->archive_);
  stream_.reset(mz_zip_reader_extract_iter_new(&reader_->archive_, index, 0));
  if (!stream_) reader_->refuse_as_corrupt(name());
}

void ZipMember::extract(void* destination, std::size_t count) {
  for (std::size_t done = 0; done < count; done += block_bytes) {
    const std::size_t wanted = std::min(count - done, block_bytes);
    if (mz_zip_reader_extract_iter_read(stream_.get(), static_cast<std::byte*>(destination) + done, wanted) != wanted) {
      reader_->refuse_as_corrupt(name());
    }
  }
}

void ZipMember::discard(std::uint64_t count) {
  std::vector<std::byte> block(std::min<std::uint64_t>(count, block_bytes));
  for (std::uint64_t left = count; left > 0;) {
    const std::size_t wanted = std::min<std::uint64_t>(left, block.size());
    extract(block.data(), wanted);
    left -= wanted;
  }
}

void ZipMember::verify() {
  discard(remaining());
  // The mark that ends a deflate stream may lie beyond its last byte of output: only asking for more reaches it.
  std::byte surplus{};
  if (mz_zip_reader_extract_iter_read(stream_.get(), &surplus, 1) != 0) {
    refuse(name(), "is corrupt: it is longer than the ZIP directory says");
  }
  const bool checksum_differs = stream_->file_crc32 != stream_->file_stat.m_crc32;
  const bool is_sound = mz_zip_reader_extract_iter_free(stream_.release()) != MZ_FALSE;
  if (checksum_differs) refuse(name(), "is corrupt: its CRC-32 checksum does not match its contents");
  if (!is_sound) reader_->refuse_as_corrupt(name());
}

}  // namespace mt::detail::io
