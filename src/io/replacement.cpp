#include "io/replacement.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <cstdio>
#include <system_error>
#include <tuple>
#include <utility>

#include "core/fail.hpp"

namespace mt::detail::io {
namespace {

constexpr int longest_link_chain = 40;  // Linux's own limit

constexpr unsigned for_owner_only = 0600;
constexpr unsigned for_everyone = 0666;  // less the umask, as for any new file
constexpr unsigned permission_bits = 0777;

/// Makes a rename survive a crash. Not every file system can, and the new file is in place by now, so failure is no
/// error.
void synchronize_folder(const std::filesystem::path& folder) {
  const Descriptor descriptor(::open(folder.empty() ? "." : folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  if (descriptor.is_open()) ::fsync(descriptor.number());
}

}  // namespace

Replacement::Replacement(const std::filesystem::path& path) : name_(quoted_name(path)), target_(follow_links(path)) {
  struct stat old = {};
  const bool exists = ::stat(path.c_str(), &old) == 0;
  if (exists) {
    // A rename would take the place of a device or a pipe, and would ignore that a file is read-only.
    if (!S_ISREG(old.st_mode)) give_up(S_ISDIR(old.st_mode) ? "it is a folder" : "it is not a regular file");
    if (::faccessat(AT_FDCWD, path.c_str(), W_OK, AT_EACCESS) != 0) give_up(system_message());
  } else if (errno != ENOENT || path.empty()) {
    give_up(system_message());
  }
  // The old file may be private, so its successor is too until it has the old permissions.
  create_temporary(exists ? for_owner_only : for_everyone);
}

Replacement::~Replacement() {
  if (!temporary_.empty()) ::unlink(temporary_.c_str());
}

void Replacement::give_up(std::string_view cause) const { fail<IoError>("save", name_, " cannot be written: ", cause); }

// std::filesystem::canonical would not do: a link may point to a file that is yet to be made.
std::filesystem::path Replacement::follow_links(std::filesystem::path path) const {
  for (int link = 0; link <= longest_link_chain; ++link) {
    std::error_code not_a_link;
    const std::filesystem::path next = std::filesystem::read_symlink(path, not_a_link);
    if (not_a_link) return path;
    path = path.parent_path() / next;
  }
  give_up("its symbolic links form a loop");
}

void Replacement::create_temporary(unsigned permissions) {
  static std::atomic<std::uint64_t> serial_number = 0;
  while (true) {
    // The target's name is no part of this one, as it may already be as long as a name can be.
    std::filesystem::path candidate = target_.parent_path() / text(".mt-save-", ::getpid(), "-", serial_number++);
    descriptor_ = Descriptor(::open(candidate.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, permissions));
    if (descriptor_.is_open()) {
      temporary_ = std::move(candidate);
      return;
    }
    if (errno != EEXIST) give_up(system_message());
  }
}

void Replacement::write_at(std::uint64_t position, const void* bytes, std::size_t count) {
  for (std::size_t done = 0; done < count;) {
    const ssize_t written = ::pwrite(descriptor_.number(), static_cast<const std::byte*>(bytes) + done, count - done,
                                     static_cast<off_t>(position + done));
    if (written >= 0) {
      done += static_cast<std::size_t>(written);
    } else if (errno != EINTR) {
      give_up(system_message());
    }
  }
}

// Gives the new file the owner, group and permissions of the old, as far as is allowed: only root may give a file away,
// and some file systems have no permissions to set.
void Replacement::inherit_attributes() {
  struct stat old = {};
  if (::stat(target_.c_str(), &old) != 0) return;
  if (::fchown(descriptor_.number(), old.st_uid, old.st_gid) != 0) {
    std::ignore = ::fchown(descriptor_.number(), static_cast<uid_t>(-1), old.st_gid);
  }
  ::fchmod(descriptor_.number(), old.st_mode & permission_bits);
}

void Replacement::commit() {
  // Once the file is replaced nothing may throw, and making a path allocates.
  const std::filesystem::path folder = target_.parent_path();
  inherit_attributes();
  // Without the fsync, a crash could leave the new name on disk ahead of the new contents.
  if (::fsync(descriptor_.number()) != 0 || !descriptor_.close() ||
      std::rename(temporary_.c_str(), target_.c_str()) != 0) {
    give_up(system_message());
  }
  temporary_.clear();
  synchronize_folder(folder);
}

}  // namespace mt::detail::io
