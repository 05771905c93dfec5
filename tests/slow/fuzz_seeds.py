"""Writes the files from which the fuzzer starts, with NumPy: fuzz_seeds.py FOLDER"""

import io
import itertools
import struct
import sys
import zlib
from pathlib import Path

import numpy as np

TYPES = ["?", "i1", "u1", "<i2", ">u2", ">i4", "<u4", "<i8", ">u8", "<f2", "<f4", ">f4", "<f8", ">f8", "<c8", "<U2"]
SHAPES = [(), (0, 2), (5,), (2, 3), (2, 1, 3), (1,) * 16]


def npy(array, version=None):
    file = io.BytesIO()
    np.lib.format.write_array(file, array, version)
    return file.getvalue()


def npz(write, **members):
    file = io.BytesIO()
    write(file, **members)
    return file.getvalue()


def classic_netcdf(version):
    """Two records of the shorts a(t, x) and b(t, x), each with an attribute. x has length 3."""
    count, offset = ("q" if version == 5 else "i"), ("i" if version == 1 else "q")

    def pack(fields, *values):
        return struct.pack(">" + fields.replace("n", count).replace("o", offset), *values)

    def variable(name, start):
        return (
            pack("n4snnn", 1, name, 2, 0, 1) + pack("inn4sin4s", 12, 1, 1, b"u", 2, 1, b"m") + pack("ino", 3, 8, start)
        )

    header = (
        pack("3sbn", b"CDF", version, 2) + pack("inn4snn4sn", 10, 2, 1, b"t", 0, 1, b"x", 3) + pack("inin", 0, 0, 11, 2)
    )
    start = len(header) + 2 * len(variable(b"a", 0))
    return header + variable(b"a", start) + variable(b"b", start + 8) + bytes(range(32))


def seeds():
    random = np.random.default_rng(1)
    for number, (code, shape) in enumerate(itertools.product(TYPES, SHAPES)):
        data = np.asarray(random.integers(0, 200, shape), order="CF"[number // 3 % 2]).astype(code)
        mask = np.asarray(random.random(shape[number % 2 :]) < 0.3).astype(["?", "?", ">i2"][number % 3])
        yield npy(data, (1 + number % 3, 0))
        yield npy(data) + npy(mask)
        yield zlib.compress(npy(data), number % 10, wbits=-15)
        yield npz([np.savez, np.savez_compressed][number // 6 % 2], data=data, mask=mask)
    yield npz(np.savez_compressed, alone=np.zeros(5000))
    yield npz(np.savez, a=[1], b=[2], c=[3])
    yield npz(np.savez, data=[1], mask=[False], fill_value=9)
    yield from map(classic_netcdf, [1, 2, 5])


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    folder.mkdir(parents=True, exist_ok=True)
    for number, seed in enumerate(seeds()):
        (folder / f"seed-{number}").write_bytes(seed)
