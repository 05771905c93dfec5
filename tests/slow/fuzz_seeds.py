"""Writes the files from which the fuzzer starts, with NumPy: fuzz_seeds.py FOLDER"""

import io
import itertools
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


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    folder.mkdir(parents=True, exist_ok=True)
    for number, seed in enumerate(seeds()):
        (folder / f"seed-{number}").write_bytes(seed)
