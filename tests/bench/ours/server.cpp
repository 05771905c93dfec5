// mt-bench [--tiny] [--cuda=N]: our side of the benchmark, which bench.py drives.
//
// It prints its build and its rows, and then answers each line of its input with a line of JSON:
//   load SLOT ROW REPEAT    prepares a row's workload; gives the bytes that it must move
//   copy SLOT BYTES         prepares a copy that moves as many
//   clear                   drops every workload
//   time SLOT SECONDS       takes a turn; gives the best time
//   memory SLOT             gives the peak of one call, and the size of its result
//   inputs SLOT "FOLDER"    writes the inputs' memory to files as it lies; gives their layouts
//   parts SLOT "FOLDER"     likewise, but of an input that is copies of one part, only that part and their number
//   answer SLOT "FOLDER"    likewise the results
#include <algorithm>
#include <exception>
#include <fstream>
#include <iomanip>
#include <iostream>
#include <map>
#include <optional>
#include <sstream>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include "inputs.hpp"
#include "measure.hpp"

namespace mt::bench {
namespace {

std::vector<Row> all_rows;

void print_row(const Row& row) {
  const Target& target = row.target;
  std::cout << R"({"group":)" << std::quoted(row.group) << R"(,"name":)" << std::quoted(row.name) << R"(,"job":)"
            << std::quoted(row.job) << R"(,"repeat":)" << row.repeat << R"(,"baseline":)"
            << (row.baseline ? std::to_string(*row.baseline) : "null") << R"(,"target":{"of_copy":)" << target.of_copy
            << R"(,"over_peer":)" << target.over_peer << R"(,"time":)" << target.time << R"(,"time_per_byte":)"
            << target.time_per_byte << R"(,"memory":)" << target.memory << R"(,"scratch":)" << target.scratch
            << R"(,"starts_no_thread":)" << target.starts_no_thread << "}}";
}

template <class Range, class Print>
void print_list(const Range& items, Print print) {
  std::cout << '[';
  for (const char* separator = ""; const auto& item : items) {
    std::cout << std::exchange(separator, ",");
    print(item);
  }
  std::cout << ']';
}

void print_extents(const Shape& extents) {
  print_list(extents, [](index_t extent) { std::cout << extent; });
}

/// NumPy's name for a type, and its size.
std::pair<const char*, int> describe(detail::DType type) {
  switch (type) {
    case detail::DType::boolean: return {"bool", 1};
    case detail::DType::uint8: return {"uint8", 1};
    case detail::DType::int32: return {"int32", 4};
    case detail::DType::int64: return {"int64", 8};
    case detail::DType::float16: return {"float16", 2};
    case detail::DType::float32: return {"float32", 4};
    case detail::DType::float64: return {"float64", 8};
    default: throw std::logic_error("a row uses an element type that cannot be written");
  }
}

/// Unlike `save`, this keeps the strides and the hidden values, so that the peers get just what we do.
void write_plane(const detail::Tensor& x, const detail::Plane& plane, detail::DType type, const std::string& path,
                 index_t copies) {
  const auto [name, item_bytes] = describe(type);
  index_t span = 1;
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (plane.strides[axis] < 0) throw std::logic_error("a row uses a reversed view, which cannot be written");
    span += (x.shape[axis] - 1) * plane.strides[axis];
  }
  std::ofstream file(path, std::ios::binary);
  file.write(static_cast<const char*>(detail::address(plane, x.device)), x.size() == 0 ? 0 : span * item_bytes);
  if (!file.flush()) throw std::runtime_error("cannot write " + path);
  std::cout << R"({"path":)" << std::quoted(path) << R"(,"type":)" << std::quoted(name) << R"(,"shape":)";
  print_extents(x.shape);
  std::cout << R"(,"strides":)";
  print_extents(plane.strides);
  std::cout << R"(,"copies":)" << copies << '}';
}

/// The part of which `x` is so many copies, end to end along its first axis, if it is.
std::optional<detail::Tensor> repeated_part(const detail::Tensor& x, index_t copies) {
  if (copies == 1 || x.rank() == 0 || x.shape[0] % copies != 0 || x.data.strides[0] * x.shape[0] != x.size()) return {};
  const std::vector<detail::Tensor> parts = detail::chunk(x, copies, 0);
  const auto is_copy = [&](const detail::Tensor& part) { return detail::identical(part, parts[0]); };
  return std::ranges::all_of(parts, is_copy) ? std::optional(parts[0]) : std::nullopt;
}

/// Of a tensor that is `copies` copies of one part, it writes only the part.
void write_tensors(const std::vector<detail::Tensor>& tensors, const std::string& folder, index_t copies) {
  int number = 0;
  print_list(tensors, [&](const detail::Tensor& tensor) {
    const std::optional<detail::Tensor> part = repeated_part(tensor, copies);
    const detail::Tensor x = detail::to_device(part.value_or(tensor), Device::cpu());
    const std::string stem = folder + "/" + std::to_string(number++);
    std::cout << '[';
    write_plane(x, x.data, x.dtype, stem + ".data", part ? copies : 1);
    std::cout << ',';
    write_plane(x, x.mask, detail::DType::boolean, stem + ".mask", part ? copies : 1);
    std::cout << ']';
  });
}

std::vector<detail::Tensor> answer_of(const Workload& workload) {
  const Results results = workload.run();
  const auto* only = std::get_if<detail::Tensor>(&results);
  return only != nullptr ? std::vector{*only} : std::get<std::vector<detail::Tensor>>(results);
}

template <class T>
T next(std::istream& words) {
  T value{};
  if (!(words >> value)) throw std::invalid_argument("a command lacks an argument");
  return value;
}

void obey(std::istream& words, std::map<std::string, Workload>& slots) {
  const auto command = next<std::string>(words);
  if (command == "clear") {
    slots.clear();
    // On a GPU the peers need the room.
    if (settings().device.is_cuda()) release_cached_memory();
    std::cout << "null";
    return;
  }
  const auto slot = next<std::string>(words);
  if (command == "load") {
    const Row& row = all_rows.at(next<std::size_t>(words));
    settings().repeat = row.repeat * next<index_t>(words);
    slots.erase(slot);
    std::cout << slots.emplace(slot, row.prepare()).first->second.bytes;
  } else if (command == "copy") {
    std::cout << (slots[slot] = copy_moving(next<double>(words))).bytes;
  } else if (command == "time") {
    std::cout << best_time(slots.at(slot), next<double>(words));
  } else if (command == "memory") {
    const Memory memory = memory_of(slots.at(slot));
    std::cout << '[' << memory.peak << ',' << memory.result << ']';
  } else if (std::string folder;
             (command == "inputs" || command == "parts" || command == "answer") && words >> std::quoted(folder)) {
    write_tensors(command == "answer" ? answer_of(slots.at(slot)) : slots.at(slot).inputs, folder,
                  command == "parts" ? settings().repeat : 1);
  } else {
    throw std::invalid_argument("cannot follow the command " + command);
  }
}

void read_settings(std::string_view argument) {
  if (constexpr std::string_view prefix = "--cuda="; argument.starts_with(prefix)) {
    settings().device = Device::cuda(std::stoi(std::string(argument.substr(prefix.size()))));
  } else if (argument == "--tiny") {
    settings().is_tiny = true;
  } else {
    throw std::invalid_argument("this is only one side of the benchmark; run it with ./dev bench");
  }
}

void serve() {
  add_headline();
  add_jobs();
  add_analysis();
  add_gradients();
  add_loops();
  add_more();
  add_cliffs();
  add_more_cliffs();
  add_padding();
  add_limits();
  add_python();
  std::cout << std::setprecision(12) << '[' << std::quoted(build_info()) << ',';
  print_list(all_rows, print_row);
  std::cout << "]\n" << std::flush;
  std::map<std::string, Workload> slots;
  for (std::string line; std::getline(std::cin, line);) {
    std::istringstream words(line);
    obey(words, slots);
    std::cout << '\n' << std::flush;
  }
}

}  // namespace

std::size_t add_row(Row row) {
  all_rows.push_back(std::move(row));
  return all_rows.size() - 1;
}

const std::vector<Row>& rows() { return all_rows; }

}  // namespace mt::bench

int main(int argc, char** argv) try {
  std::for_each(argv + 1, argv + argc, mt::bench::read_settings);
  mt::bench::serve();
} catch (const std::exception& error) {
  std::cerr << "mt-bench: " << error.what() << '\n';
  return 1;
}
