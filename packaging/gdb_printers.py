"""Shows masked-tensor's tensors and shapes in gdb. docs/elements.md says how to load it.

It only reads memory, so it works on core files and computes nothing in the program. It goes by offsets rather than by
the names of members, because the library is usually built without debug information, and Clang leaves that of the
library's types out of a program too. The test `gdb` fails if an offset changes.
"""

from __future__ import annotations

import math
import re
import struct
from collections.abc import Callable
from typing import Any, NamedTuple

import gdb  # type: ignore[import-untyped]

# Offsets in bytes, in mt::Shape, and in mt::detail's Plane, Tensor, Storage and Promise.
SHAPE_SPILLED, SHAPE_INLINE = 8, 16
PLANE_OFFSET, PLANE_STRIDES, PLANE_CONSTANT = 8, 16, 80
TENSOR_DEVICE, TENSOR_SHAPE, TENSOR_DATA, TENSOR_MASK = 4, 8, 72, 160
STORAGE_MEMORY, STORAGE_PROMISE = 16, 56
PROMISE_KEPT, PROMISE_IS_KEPT = 16, 24

MAX_RANK = 16
LONGEST_SHAPE = 1000  # a Shape may be any list, but one that claims to be longer is taken to be uninitialised
EDGE_ITEMS = 3


class ElementType(NamedTuple):
    name: str
    code: str  # for `struct`
    spell: Callable[[Any], str] = str


def spell_bfloat16(bits: int) -> str:
    return f"{struct.unpack('f', struct.pack('I', bits << 16))[0]:.4g}"


# In the order of DType. Floating values get enough digits to identify them, as in the rest of gdb.
BOOL = ElementType("bool", "?", lambda flag: str(flag).lower())
TYPES = [
    BOOL,
    *map(ElementType, ["int8", "uint8", "int16", "uint16", "int32", "uint32", "int64", "uint64"], "bBhHiIqQ"),
    ElementType("float16", "e", "{:.5g}".format),
    ElementType("bfloat16", "H", spell_bfloat16),
    ElementType("float32", "f", "{:.9g}".format),
    ElementType("float64", "d", repr),
]


class NotShownError(Exception):
    """Says why there is nothing to show."""


def read(address: int, code: str = "Q") -> Any:
    return struct.unpack(code, gdb.selected_inferior().read_memory(address % 2**64, struct.calcsize(code)))[0]


def read_shape(address: int, longest: int = MAX_RANK) -> list[int]:
    size = read(address)
    if size > longest:
        raise NotShownError("not initialised")
    entries = read(address + SHAPE_SPILLED) or address + SHAPE_INLINE
    return [read(entries + 8 * axis, "q") for axis in range(size)]


def spell_shape(shape: list[int]) -> str:
    return f"({', '.join(map(str, shape))})"


def first_byte(storage: int) -> int:
    """Follows promises that have been kept to the memory behind them."""
    seen = set()
    while promise := read(storage + STORAGE_PROMISE):
        if promise in seen:
            raise NotShownError("not initialised")
        if not read(promise + PROMISE_IS_KEPT, "?"):
            raise NotShownError("not computed yet")
        seen.add(promise)
        storage = read(promise + PROMISE_KEPT)
    return int(read(storage + STORAGE_MEMORY))


def plane_reader(address: int, code: str) -> Callable[[list[int]], Any]:
    """Gives a function from a position to its element."""
    storage = read(address)
    if storage == 0:
        return lambda _: read(address + PLANE_CONSTANT, code)
    start = first_byte(storage) + read(address + PLANE_OFFSET, "q")
    steps = [stride * struct.calcsize(code) for stride in read_shape(address + PLANE_STRIDES)]
    return lambda position: read(start + sum(i * step for i, step in zip(position, steps)), code)


def spell_elements(address: int, shape: list[int], element: ElementType) -> str:
    """Beyond gdb's `print elements`, only the ends of each axis, and no more elements than that."""
    data, mask = plane_reader(address + TENSOR_DATA, element.code), plane_reader(address + TENSOR_MASK, BOOL.code)
    left = gdb.parameter("print elements") or math.inf
    is_abridged = math.prod(shape) > left

    def block(position: list[int]) -> str:
        nonlocal left
        if len(position) == len(shape):
            left -= 1
            return element.spell(data(position)) if mask(position) else "--"
        extent = shape[len(position)]
        entries = []
        i = 0
        while i < extent and left > 0:
            if is_abridged and i == EDGE_ITEMS and extent > 2 * EDGE_ITEMS:
                entries.append("...")
                i = extent - EDGE_ITEMS
            entries.append(block([*position, i]))
            i += 1
        return "{" + ", ".join(entries + ["..."] * (i < extent)) + "}"

    return block([])


def spell_tensor(address: int) -> str:
    dtype, gpu = read(address, "B"), read(address + TENSOR_DEVICE, "i")
    shape = read_shape(address + TENSOR_SHAPE)
    if dtype >= len(TYPES) or gpu < -1 or min(shape, default=0) < 0:
        raise NotShownError("not initialised")
    heading = f"{TYPES[dtype].name} tensor of shape {spell_shape(shape)}"
    if gpu >= 0:
        return f"{heading} on cuda:{gpu}"
    if 0 in shape:
        return heading + " = {}"
    return f"{heading} = {or_reason(lambda: spell_elements(address, shape, TYPES[dtype]))}"


def or_reason(spell: Callable[[], str]) -> str:
    try:
        return spell()
    except NotShownError as reason:
        return f"<{reason}>"
    except gdb.MemoryError:
        return "<memory cannot be read>"


class Printer:
    def __init__(self, spell: Callable[[], str]) -> None:
        self._spell = spell

    def to_string(self) -> str:
        return or_reason(self._spell)


class Finder:
    """What `info pretty-printer` lists, and gdb asks about each value."""

    name = "masked-tensor"
    enabled = True

    def __call__(self, value: Any) -> Printer | None:
        is_reference = value.type.strip_typedefs().code in (gdb.TYPE_CODE_REF, gdb.TYPE_CODE_RVALUE_REF)
        kind = (value.type.strip_typedefs().target() if is_reference else value.type).strip_typedefs().tag or ""
        if not re.fullmatch(r"mt::(MaskedTensor<[^<>]*>|detail::Tensor|Shape)", kind):
            return None
        place = (value.referenced_value() if is_reference else value).address
        if place is None:  # it has been optimised out, or into registers
            return None
        if kind == "mt::Shape":
            return Printer(lambda: spell_shape(read_shape(int(place), LONGEST_SHAPE)))
        return Printer(lambda: spell_tensor(int(place)))


(gdb.current_objfile() or gdb).pretty_printers.append(Finder())
