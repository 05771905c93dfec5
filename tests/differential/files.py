"""Files, from the library to NumPy and back."""

import tempfile
from pathlib import Path

import numpy as np
from cases import with_numpy
from elements import FLOATING
from expected import Expected, MismatchError


@with_numpy("save")
def save(case):
    """library.py gives back the tensor that it saved."""
    x = case.tensor(case.shape())
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "saved.npz")
        case.call(x, path=path)
        with np.load(path) as archive:
            loaded = np.ma.array(**archive)
    if loaded.data[loaded.mask].any():
        raise MismatchError("the file has hidden values that are not zero")
    return loaded


def as_written(case, values):
    """The same values in either byte order and either memory order."""
    return values.astype(values.dtype.newbyteorder(case.choice("<", ">")), order=case.choice("C", "F"))


@with_numpy("load")
@with_numpy("load converted", types=FLOATING)
def load(case):
    x = case.tensor(case.shape(), element_type=case.choice("float16", "float32", "float64") if case.variant else None)
    # A mask of no gaps shrinks to the scalar nomask.
    array = x.ma.shrink_mask() if case.chance() else x.ma
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "written.npz")
        write = np.savez_compressed if case.chance() else np.savez
        others = {"fill_value": array.fill_value} if case.chance() else {}
        write(path, **others, data=as_written(case, array.data), mask=as_written(case, np.asarray(array.mask)))
        case.call(path=path, dtype=case.type)
    return Expected(array, element_type=case.type)


@with_numpy("load plain")
def load_plain(case):
    values = case.tensor(case.shape()).values
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "written.npy")
        with path.open("wb") as file:
            np.lib.format.write_array(file, as_written(case, values), (case.integer(1, 3), 0))
        case.call(path=path, dtype=case.type)
    return values


@with_numpy("load_member")
def load_member(case):
    members = {name: case.tensor(case.shape()).values for name in ["data", "mask", "a/b"]}
    member = case.choice(*members)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "written.npz")
        write = np.savez_compressed if case.chance() else np.savez
        write(path, **{name: as_written(case, values) for name, values in members.items()})
        case.call(path=path, dtype=case.type, member=member)
    return members[member]
