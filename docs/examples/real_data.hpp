#pragma once

#include <cstdlib>
#include <filesystem>

#include <mt/mt.hpp>

/// A file from the folder that MT_TEST_DATA names. Empty if there is none.
inline mt::MaskedTensor<double> real_data(const char* name) {
  const char* const folder = std::getenv("MT_TEST_DATA");
  const std::filesystem::path path = std::filesystem::path(folder == nullptr ? "" : folder) / name;
  return folder != nullptr && exists(path) ? mt::load<double>(path) : mt::MaskedTensor<double>();
}
