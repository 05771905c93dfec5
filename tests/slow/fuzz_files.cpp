// libFuzzer's target. Whatever its bytes, a file gives a sound tensor or an IoError, and nothing else.
#include <sys/mman.h>
#include <unistd.h>

#include <cstddef>
#include <cstdint>
#include <optional>
#include <sstream>
#include <stdexcept>
#include <string>
#include <string_view>

#include "io/bytes.hpp"
#include "mt/detail/netcdf_calls.hpp"
#include "mt/memory_map.hpp"
#include "mt/mt.hpp"

namespace {

using mt::MaskedTensor;

void require(bool holds, const char* claim) {
  if (!holds) throw std::logic_error(std::string("it is not so that ") + claim);
}

/// In memory, since a disk would take most of each run.
std::string file_with(std::string_view bytes) {
  static const int descriptor = ::memfd_create("fuzzed", 0);
  const auto size = static_cast<ssize_t>(bytes.size());
  require(::ftruncate(descriptor, size) == 0 && ::pwrite(descriptor, bytes.data(), bytes.size(), 0) == size,
          "the input was written");
  return "/proc/self/fd/" + std::to_string(descriptor);
}

template <class T>
std::optional<MaskedTensor<T>> unless_refused(MaskedTensor<T> (*open)(const std::filesystem::path&),
                                              const std::string& path) {
  try {
    return open(path);
  } catch (const mt::IoError& error) {
    require(std::string_view(error.what()).find(path) != std::string_view::npos, "the refusal names the file");
    return std::nullopt;
  }
}

template <class T>
void check_as(const std::string& path) {
  const std::optional<MaskedTensor<T>> loaded = unless_refused(mt::load<T>, path);
  const std::optional<MaskedTensor<T>> mapped = unless_refused(mt::memory_map<T>, path);
  require(loaded || !mapped, "what can be mapped can be loaded");
  if (!loaded) return;
  // Bytes may be mapped from a file of bools, and are then as they lie.
  if (mapped && !std::is_same_v<T, std::uint8_t>) require(identical(*mapped, *loaded), "mapping and loading agree");
  require(count(*loaded).item() <= loaded->size(), "no more elements are specified than there are");
  require(identical(contiguous(*loaded), *loaded), "a copy is identical");
  if (loaded->size() <= 64) require(static_cast<bool>(std::ostringstream() << *loaded), "it prints");
}

/// Runs our own check of a classic netCDF header. What passes it then meets a stand-in for netCDF-C that opens nothing.
MaskedTensor<double> load_without_netcdf(const std::filesystem::path& path) {
  mt::detail::NetcdfCalls calls = {};
  calls.open = [](const char*, int, int*) { return -1; };
  calls.strerror = [](int) { return "there is no netCDF"; };
  return mt::detail::wrap<double>(mt::detail::load_netcdf(calls, path, "v", {}, mt::detail::DType::float64));
}

void check(std::string_view file, std::uint8_t choice) {
  const std::string path = file_with(file);
  check_as<double>(path);
  unless_refused<double>([](const auto& name) { return mt::load_member<double>(name, "mask"); }, path);
  unless_refused<double>(load_without_netcdf, path);
  switch (choice % 6) {
    case 0: return check_as<bool>(path);
    case 1: return check_as<std::uint8_t>(path);
    case 2: return check_as<std::int16_t>(path);
    case 3: return check_as<std::int64_t>(path);
    case 4: return check_as<mt::float16>(path);
    default: return check_as<float>(path);
  }
}

}  // namespace

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  const std::string_view bytes(reinterpret_cast<const char*>(data), size);
  const auto choice = static_cast<std::uint8_t>(size);
  check(bytes, choice);

  // A mutated archive rarely passes its checksums, so two arrays end to end are also tried in a sound one.
  const std::size_t second = bytes.find("\x93NUMPY", 1);
  if (bytes.starts_with("\x93NUMPY") && second != std::string_view::npos) {
    const file_bytes::Member values = {"data.npy", std::string(bytes.substr(0, second))};
    const file_bytes::Member mask = {"mask.npy", std::string(bytes.substr(second))};
    const int method = choice % 5 == 0 ? file_bytes::deflated : file_bytes::stored;
    check(file_bytes::zip({values, mask}, {.method = method, .zip64 = choice % 7 == 0}), choice);
  }
  // Nor does it often have a damaged deflate stream and a huge size at once. So the bytes are also tried as the stream
  // of a member that claims a size of any magnitude.
  if (!bytes.starts_with("\x93NUMPY") && !bytes.starts_with("PK")) {
    const file_bytes::Member stream = {.name = "data.npy",
                                       .contents = std::string(bytes),
                                       .claimed_size = std::uint64_t{1} << (size % 64),
                                       .is_packed = true};
    check_as<double>(file_with(file_bytes::zip({stream}, {.method = file_bytes::deflated, .zip64 = true})));
  }
  return 0;
}
