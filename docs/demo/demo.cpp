// Fills the gaps of a field from the values around them, and measures how well that works.
//
//     mt-demo OUTPUT_FOLDER [FILE [VARIABLE]]

#include <cmath>
#include <exception>
#include <filesystem>
#include <iomanip>
#include <iostream>
#include <stdexcept>
#include <string>
#include <vector>

#include <mt/mt.hpp>
#ifdef MT_HAS_NETCDF
#include <mt/netcdf.hpp>
#endif

#include "picture.hpp"

namespace {

using Field = mt::MaskedTensor<double>;

/// Gives each gap of `[frames, height, width]` the mean of the 5 by 5 patches that cover it, if any of them has data.
Field fill_gaps(const Field& frames) {
  const mt::Window window = {.kernel = {5, 5}, .padding = {2}};
  const Field smooth = mt::fuse([&] {
    const Field patches = unfold(unsqueeze(frames, 1), window);  // [frames, 25, height * width]
    const Field patch_means = broadcast_to(mean(patches, 1, {.keepdims = true}), patches.shape());
    return squeeze(fold(patch_means, {frames.shape(1), frames.shape(2)}, window, mt::FoldMode::mean), 1);
  });
  const mt::Mask gaps = !frames.mask();
  return masked_scatter(frames, gaps, masked_select(smooth, gaps));
}

/// The cells that are a gap in every frame, as land is on a map of the sea. One frame cannot tell land from cloud.
mt::Mask permanent_gaps(const Field& frames) { return (count(frames, 0) == 0) & (frames.shape(0) > 1); }

/// Hides a 3 by 3 square in every 12 by 12, fills the gaps, and compares with what was there.
void print_held_out_error(const Field& frames) {
  const auto stripes = [&](int axis) { return mt::arange<mt::index_t>(frames.shape(axis), frames.device()) % 12 >= 9; };
  const mt::Mask held_out = unsqueeze(stripes(1), 1) & stripes(2);
  const Field rest = hide_where(frames, held_out);
  const Field guess = keep_where(fill_gaps(rest), held_out);
  const Field truth = keep_where(frames, guess.mask());  // so that both errors are over the same cells
  if (count(truth).item() == 0) {
    std::cout << "held out    nothing: the field has too few values\n";
    return;
  }
  const auto error_of = [&](const Field& estimate) {
    return mt::fuse([&] { return sqrt(mean(square(estimate - truth))); }).item();
  };
  std::cout << "held out    " << count(truth).item() << " values, in squares of 3 by 3\n"
            << "rms error   " << error_of(guess) << " from patch means, against "
            << error_of(mean(rest, {1, 2}, {.keepdims = true})) << " from the mean of the frame\n";
}

void print_statistics(const Field& field) {
  std::cout << "device      " << field.device() << '\n'
            << "shape       " << field.shape() << '\n'
            << "values      " << count(field).item() << " (" << 100 * mean(!field.mask()).item() << "% are gaps)\n"
            << "mean        " << mean(field).item() << '\n'
            << "deviation   " << stddev(field).item() << '\n'
            << "range       " << amin(field).item() << " to " << amax(field).item() << '\n';
}

/// Eddies on a slope, under clouds and a few dead scan lines.
Field make_field() {
  constexpr int height = 160;
  constexpr int width = 240;
  std::vector<double> values;
  std::vector<bool> clear;
  for (int y = 0; y < height; ++y) {
    for (int x = 0; x < width; ++x) {
      values.push_back(15 + y / 40.0 + 2 * std::sin(x / 19.0 + 2 * std::cos(y / 27.0)) * std::cos(y / 23.0));
      const double cloud = std::sin(x / 29.0 + y / 37.0) * std::cos(y / 17.0 - x / 71.0) +
                           0.5 * std::sin(x / 4.3 + 3 * std::sin(y / 9.1)) * std::sin(y / 3.7 + x / 11.0);
      clear.push_back(cloud < 0.45 && (y + x / 8) % 41 > 1);
    }
  }
  return mt::from_range({height, width}, values, clear);
}

Field load_numpy(const std::filesystem::path& file) {
  if (file.extension() == ".nc" || file.extension() == ".nc4") {
    throw std::runtime_error("name one of the variables of " + file.string() + " after it");
  }
  return mt::load<double>(file);
}

Field load_variable(const std::string& file, const std::string& variable) {
#ifdef MT_HAS_NETCDF
  return mt::load_netcdf<double>(file, variable);
#else
  throw std::runtime_error("cannot read " + variable + " of " + file + ": the demo was built without netCDF-C. " +
                           "Install that where pkg-config finds it, remove the build folder, and try again");
#endif
}

/// `source` says where `loaded` came from.
Field as_field(const Field& loaded, const std::string& source) {
  Field field = hide_invalid(loaded);  // a plain .npy can only mark its gaps with NaN
  if (field.rank() == 4 && field.shape(1) == 1) field = squeeze(field, 1);  // a single depth or level
  if (field.rank() != 2 && field.rank() != 3) {
    throw std::runtime_error(source + " has rank " + std::to_string(field.rank()) + ", but a field has 2 or 3");
  }
  if (count(field).item() == 0) throw std::runtime_error(source + " has no values");
  return field;
}

void run(const Field& field, const std::filesystem::path& folder, const std::string& name) {
  std::cout << std::setprecision(4) << std::showpoint << mt::build_info() << "\n\n";
  print_statistics(field);

  const Field before = reshape(field, {-1, field.shape(-2), field.shape(-1)});
  const mt::Mask permanent = permanent_gaps(before);
  const Field after = hide_where(fill_gaps(before), permanent);
  const mt::Indices filled_in_frame = count(after, {1, 2}) - count(before, {1, 2});
  std::cout << "filled      " << sum(filled_in_frame).item() << " of " << sum(!field.mask()).item() << " gaps\n";
  if (any(permanent).item()) std::cout << "left alone  " << sum(permanent).item() << " cells that no frame has\n";
  print_held_out_error(before);

  const std::filesystem::path data = folder / (name + "_filled.npz");
  const std::filesystem::path picture = folder / (name + ".png");
  const mt::index_t shown = argmax(filled_in_frame).item();
  std::filesystem::create_directories(folder);
  save(data, reshape(after, field.shape()));
  demo::save_picture(picture, slice(before, {shown}), slice(after, {shown}));
  std::cout << "\nwrote " << data.string() << "\nwrote " << picture.string();
  if (field.rank() == 3) std::cout << " (frame " << shown << ", where most was filled)";
  std::cout << '\n';
}

}  // namespace

int main(int argc, char** argv) try {
  const mt::Device device = mt::cuda_device_count() > 0 ? mt::Device::cuda() : mt::Device::cpu();
  if (argc == 2) {
    run(make_field().to(device), argv[1], "eddies");
  } else if (argc == 3 || argc == 4) {
    const std::string file = argv[2];
    const Field field = argc == 3 ? as_field(load_numpy(file), file)
                                  : as_field(load_variable(file, argv[3]), argv[3] + (" of " + file));
    run(field.to(device), argv[1], std::filesystem::path(file).stem().string());
  } else {
    throw std::runtime_error(
        "give an output folder, and then perhaps an .npz or .npy, or a netCDF file and a variable");
  }
  return 0;
} catch (const std::exception& error) {
  std::cerr << "mt-demo: " << error.what() << '\n';
  return 1;
}
