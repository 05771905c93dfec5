"""The exceptions that the library's errors become. Each is also the one that NumPy would raise."""

from __future__ import annotations

import errno
import os
import re

import numpy as np

__all__ = ["DeviceError", "GapError", "NumberError", "ShapeError"]


class ShapeError(ValueError):
    """Shapes, ranks or sizes that do not fit together."""


class NumberError(ValueError, OverflowError):
    """A number that an integer type cannot hold."""


class GapError(ValueError):
    """A value was asked of a gap."""


class DeviceError(RuntimeError):
    """A device that is missing, is out of memory or has failed, or operands on different devices."""


_CLASSES: dict[str, type[Exception]] = {
    "ShapeError": ShapeError,
    "IndexError": IndexError,
    "ValueError": ValueError,
    "GapError": GapError,
    "DeviceError": DeviceError,
    "IoError": OSError,
}


def exception(kind: str, encoded_message: bytes) -> Exception:
    """The exception for a C++ error of the class `kind`. Python has finer classes, which the message decides."""
    message = encoded_message.decode(errors="replace")
    if kind == "IndexError" and re.search(r": axis -?\d+ is out of range", message):
        return np.exceptions.AxisError(message)
    if kind == "ValueError" and " cannot hold " in message:
        return NumberError(message)
    for code in (errno.ENOENT, errno.EACCES, errno.EISDIR):
        if kind == "IoError" and message.endswith(os.strerror(code)):
            return OSError(code, message)
    return _CLASSES.get(kind, RuntimeError)(message)
