/// \file
/// The errors that the library throws. Each message names the call and the offending values.
#pragma once

#include <stdexcept>

#include "mt/detail/export.hpp"

namespace mt {

/// The base of every error of the library. Running out of host memory is a `std::bad_alloc` instead.
struct MT_API Error : std::runtime_error {
  using runtime_error::runtime_error;
};

/// Shapes, ranks or sizes that do not fit together.
struct MT_API ShapeError : Error {
  using Error::Error;
};

/// A position, an index, a label or an axis that is out of range.
struct MT_API IndexError : Error {
  using Error::Error;
};

/// A number or an option that the call cannot take.
struct MT_API ValueError : Error {
  using Error::Error;
};

/// A value was asked of an unspecified element.
struct MT_API GapError : Error {
  using Error::Error;
};

/// A device that is missing, is out of memory or has failed, or operands on different devices.
struct MT_API DeviceError : Error {
  using Error::Error;
};

/// A file that cannot be read, converted or written.
struct MT_API IoError : Error {
  using Error::Error;
};

}  // namespace mt
