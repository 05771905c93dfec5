// What the attributes of a netCDF variable make of its stored values. The CF conventions leave some cases open, and
// there this does what the netCDF4 Python package does.
#include <charconv>
#include <cmath>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "io/loaded.hpp"
#include "io/netcdf_file.hpp"
#include "io/netcdf_region.hpp"
#include "mt/detail/elementwise.hpp"
#include "mt/detail/netcdf_calls.hpp"
#include "mt/fuse.hpp"
#include "mt/masks.hpp"
#include "ops/steps.hpp"
#include "ops/value.hpp"

namespace mt::detail {
namespace {

constexpr const char* call = "load_netcdf";

/// One step of unpacking: `operation` with a `number` of type `dtype`.
struct Term {
  Operation operation;
  Value number;
  DType dtype;
};

/// How to decode a variable.
struct Rules {
  DType dtype = DType::float64;  ///< the stored type, or with `_Unsigned` the unsigned one of its size
  std::vector<Value> missing;
  std::optional<Value> lowest;
  std::optional<Value> highest;
  std::optional<Term> scale;
  std::optional<Term> offset;
};

bool holds_exactly(DType dtype, Value number) {
  if (!is_floating(dtype)) return fits(number, dtype);
  const double wanted = to_double(number);
  return std::isnan(wanted) || to_double(to_value(cast_value(number, dtype), dtype)) == wanted;
}

/// The numbers of an attribute that stands for stored values, with their bits read as `dtype`. There are none unless
/// the stored type holds them all.
std::vector<Value> stored_values(const io::NetcdfVariable& variable, const char* attribute, DType dtype) {
  std::vector<Value> numbers = variable.attribute(attribute).numbers;
  for (Value& number : numbers) {
    if (!holds_exactly(variable.dtype(), number)) return {};
    number = to_value(cast_value(number, variable.dtype()), dtype);
  }
  return numbers;
}

void add_gap_rules(const io::NetcdfVariable& variable, Rules& rules) {
  const auto values_of = [&](const char* attribute) { return stored_values(variable, attribute, rules.dtype); };
  rules.missing = values_of("_FillValue");
  // Bytes have too few values to spare one, unless netCDF did fill them. A signed default is no unsigned value.
  if (rules.missing.empty() && rules.dtype == variable.dtype() &&
      (size_of(rules.dtype) > 1 || variable.is_prefilled())) {
    rules.missing.push_back(variable.default_fill());
  }
  for (const Value number : values_of("missing_value")) rules.missing.push_back(number);

  if (const std::vector<Value> range = values_of("valid_range"); range.size() == 2) {
    rules.lowest = range[0];
    rules.highest = range[1];
    return;
  }
  if (const std::vector<Value> bound = values_of("valid_min"); bound.size() == 1) rules.lowest = bound[0];
  if (const std::vector<Value> bound = values_of("valid_max"); bound.size() == 1) rules.highest = bound[0];
}

bool spells_number(std::string words) {
  std::erase_if(words, [](char letter) { return letter == ' ' || letter == '+'; });
  double number = 0;
  const char* const end = words.data() + words.size();
  return !words.empty() && std::from_chars(words.data(), end, number).ptr == end;
}

void add_packing_rules(const io::NetcdfVariable& variable, Rules& rules) {
  bool is_usable = true;
  const auto term = [&](const char* name, Operation operation) -> std::optional<Term> {
    const io::NetcdfAttribute attribute = variable.attribute(name);
    if (attribute.numbers.size() == 1) return Term{operation, attribute.numbers[0], attribute.dtype};
    // The values are surely packed, so they must not pass for the real ones.
    if (spells_number(attribute.text)) {
      io::refuse(variable.name(), "has the text ", io::excerpt(attribute.text), " as its ", name, ", not a number");
    }
    is_usable = is_usable && !attribute.is_present;
    return std::nullopt;
  };
  rules.scale = term("scale_factor", Operation::multiply);
  rules.offset = term("add_offset", Operation::add);
  if (!is_usable) rules.scale = rules.offset = std::nullopt;
}

Rules rules_of(const io::NetcdfVariable& variable) {
  Rules rules;
  rules.dtype = variable.dtype();
  const std::string is_unsigned = variable.attribute("_Unsigned").text;
  if ((is_unsigned == "true" || is_unsigned == "True") && is_integer(rules.dtype)) {
    rules.dtype = integer_type(size_of(rules.dtype), false);
  }
  add_gap_rules(variable, rules);
  if (!variable.is_enumeration()) add_packing_rules(variable, rules);
  return rules;
}

Tensor hide_missing(Tensor x, const Rules& rules) {
  for (const Value number : rules.missing) x = hide_equal(std::move(x), number);
  // A NaN is not outside any range, so it stays a value.
  const auto hide_beyond = [&](Operation comparison, Value bound) {
    Tensor is_beyond = binary({call, comparison, x.dtype, DType::boolean}, Tensor(x), bound, Join::both);
    x = narrow(call, std::move(x), std::move(is_beyond), false);
  };
  if (rules.lowest) hide_beyond(Operation::less, *rules.lowest);
  if (rules.highest) hide_beyond(Operation::greater, *rules.highest);
  return x;
}

/// NumPy's promotion, which unlike ours takes `float64` where neither type holds the values of the other.
DType numpy_type(DType a, DType b) {
  const auto is_wide_integer = [](DType dtype) { return is_integer(dtype) && size_of(dtype) >= 4; };
  const bool needs_double = is_floating(a) != is_floating(b) && (is_wide_integer(a) || is_wide_integer(b));
  return needs_double || !can_promote(a, b) ? DType::float64 : promoted_type(a, b);
}

Tensor unpack(Tensor x, const Rules& rules) {
  const bool scales = rules.scale && to_double(rules.scale->number) != 1;
  const bool shifts = rules.offset && to_double(rules.offset->number) != 0;
  if (!scales && !shifts) {
    // The two together still say which type the unpacked values have.
    return rules.scale && rules.offset ? cast(call, std::move(x), rules.scale->dtype) : std::move(x);
  }
  for (const std::optional<Term>& term : {rules.scale, rules.offset}) {
    if (!term) continue;
    const DType dtype = numpy_type(x.dtype, term->dtype);
    x = binary({call, term->operation, dtype, dtype}, std::move(x), term->number, Join::both);
  }
  return x;
}

}  // namespace

Tensor load_netcdf(const NetcdfCalls& calls, const std::filesystem::path& path, const std::string& variable,
                   const std::vector<Slice>& region, DType dtype) {
  io::Subject name{};
  Rules rules;
  Tensor x;
  {
    // Other threads wait while the file is open, so it is closed before the arithmetic.
    const io::NetcdfFile file(call, calls, path);
    const io::NetcdfVariable source(file, variable);
    name = source.name();
    rules = rules_of(source);
    x = io::read_region(source, region);
  }
  x.dtype = rules.dtype;
  x = mt::fuse([&] { return io::convert(unpack(hide_missing(std::move(x), rules), rules), dtype, name); });
  return io::without_needless_mask(call, std::move(x));
}

}  // namespace mt::detail
