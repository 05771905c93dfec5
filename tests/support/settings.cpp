#include "support/settings.hpp"

#include <cstdlib>
#include <stdexcept>

namespace mt::test {
namespace {

std::string environment(const char* name, const char* fallback) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : fallback;
}

}  // namespace

Device device() {
  static const Device chosen = [] {
    const std::string name = environment("MT_TEST_DEVICE", "cpu");
    if (name == "cpu") return Device::cpu();
    if (!name.starts_with("cuda:")) throw std::invalid_argument("MT_TEST_DEVICE is not cpu or cuda:N, but " + name);
    return Device::cuda(std::stoi(name.substr(name.find(':') + 1)));
  }();
  return chosen;
}

int scale() { return std::stoi(environment("MT_TEST_SCALE", "1")); }

std::uint64_t seed() { return std::stoull(environment("MT_TEST_SEED", "1")); }

std::string only_operation() { return environment("MT_TEST_OPERATION", ""); }

std::string only_family() { return environment("MT_TEST_FAMILY", ""); }

}  // namespace mt::test
