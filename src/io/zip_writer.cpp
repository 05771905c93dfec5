#include "io/zip_writer.hpp"

#include <algorithm>
#include <cstring>
#include <new>

namespace mt::detail::io {
namespace {

/// Cuts a producer's pieces to the sizes that miniz asks for.
struct Feed {
  const ZipWriter::Producer* next_piece;
  CallbackGuard* guard;
  std::uint64_t size;
  std::span<const std::byte> piece;

  static std::size_t read_callback(void* feed, mz_uint64 position, void* destination, std::size_t room) {
    auto& self = *static_cast<Feed*>(feed);
    if (position == self.size) return 0;
    return self.guard->run([&] {
      if (self.piece.empty()) self.piece = (*self.next_piece)();
      const std::size_t count = std::min(room, self.piece.size());
      std::memcpy(destination, self.piece.data(), count);
      self.piece = self.piece.subspan(count);
      return count;
    });
  }
};

}  // namespace

ZipWriter::ZipWriter(Replacement& file) : file_(&file) {
  archive_.m_pWrite = write_callback;
  archive_.m_pIO_opaque = this;
  // ZIP64 at every size, so that large files take the path that small tests cover.
  check(mz_zip_writer_init_v2(&archive_, 0, MZ_ZIP_FLAG_WRITE_ZIP64));
}

ZipWriter::~ZipWriter() { mz_zip_writer_end(&archive_); }

void ZipWriter::add(const char* name, std::uint64_t size, const Producer& next_piece) {
  Feed feed{.next_piece = &next_piece, .guard = &guard_, .size = size, .piece = {}};
  // No date: miniz would convert it with localtime, whose one buffer all threads share.
  const MZ_TIME_T* const date = nullptr;
  // Sizes go before the contents, not after: readers that never look at the directory need them there.
  constexpr mz_uint flags = mz_uint{MZ_NO_COMPRESSION} | mz_uint{MZ_ZIP_FLAG_WRITE_HEADER_SET_SIZE};
  check(mz_zip_writer_add_read_buf_callback(&archive_, name, Feed::read_callback, &feed, size, date, nullptr, 0, flags,
                                            nullptr, 0, nullptr, 0));
}

void ZipWriter::finish() { check(mz_zip_writer_finalize_archive(&archive_)); }

std::size_t ZipWriter::write_callback(void* writer, mz_uint64 position, const void* bytes, std::size_t count) {
  auto& self = *static_cast<ZipWriter*>(writer);
  return self.guard_.run([&] {
    self.file_->write_at(position, bytes, count);
    return count;
  });
}

void ZipWriter::check(mz_bool succeeded) {
  // Even on success: miniz takes a producer that failed for the end of the member.
  guard_.rethrow();
  if (succeeded != MZ_FALSE) return;
  const mz_zip_error error = mz_zip_get_last_error(&archive_);
  if (error == MZ_ZIP_ALLOC_FAILED) throw std::bad_alloc();
  file_->give_up(mz_zip_get_error_string(error));
}

}  // namespace mt::detail::io
