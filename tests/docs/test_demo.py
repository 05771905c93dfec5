#!/usr/bin/env python3
"""Runs the demo, whose path is the first argument, as a user would. `--netcdf` after it says that it has netCDF."""

import math
import re
import struct
import subprocess
import sys
import tempfile
import unittest
import zipfile
from pathlib import Path

DEMO = sys.argv.pop(1)
HAS_NETCDF = "--netcdf" in sys.argv
if HAS_NETCDF:
    sys.argv.remove("--netcdf")


class Demo(unittest.TestCase):
    def setUp(self) -> None:
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.folder = Path(folder.name)

    def run_demo(self, *arguments: Path | str) -> subprocess.CompletedProcess[str]:
        return subprocess.run([DEMO, self.folder, *arguments], capture_output=True, text=True, check=False)

    def write_field(self, shape: tuple[int, ...], values: list[float]) -> Path:
        header = repr({"descr": "<f8", "fortran_order": False, "shape": shape}).ljust(117).encode() + b"\n"
        path = self.folder / "field.npy"
        path.write_bytes(b"\x93NUMPY\1\0" + struct.pack(f"<H118s{len(values)}d", len(header), header, *values))
        return path

    def test_patch_means_beat_the_mean_on_the_made_up_field(self) -> None:
        result = self.run_demo()
        self.assertEqual(result.returncode, 0, result.stderr)
        [(patches, mean)] = re.findall(r"([\d.]+) from patch means, against ([\d.]+)", result.stdout)
        self.assertLess(5 * float(patches), float(mean))
        self.assertTrue((self.folder / "eddies.png").read_bytes().startswith(b"\x89PNG"))

    def check_filled(self, arguments: list[Path | str], expected: list[float | None]) -> None:
        result = self.run_demo(*arguments)
        self.assertEqual(result.returncode, 0, result.stderr)
        count = len(expected)
        with zipfile.ZipFile(self.folder / "field_filled.npz") as archive:
            values = struct.unpack(f"<{count}d", archive.read("data.npy")[-8 * count :])
            gaps = archive.read("mask.npy")[-count:]
        self.assertEqual([None if is_gap else value for value, is_gap in zip(values, gaps)], expected)

    def test_gaps_are_filled_within_reach_and_within_their_frame(self) -> None:
        gaps = [math.nan] * 6
        path = self.write_field((3, 1, 7), [2, *gaps, *gaps, 8, *[5] * 7])
        self.check_filled([path], [*[2] * 5, *[None] * 4, *[8] * 5, *[5] * 7])

    def test_a_cell_that_no_frame_has_stays_a_gap(self) -> None:
        path = self.write_field((2, 1, 3), [2, math.nan, math.nan, math.nan, math.nan, 8])
        self.check_filled([path], [2, None, 2, 8, None, 8])

    def test_a_single_frame_is_filled(self) -> None:
        for shape in [(1, 3), (1, 1, 3), (1, 1, 1, 3)]:
            self.check_filled([self.write_field(shape, [2, math.nan, math.nan])], [2, 2, 2])

    @unittest.skipUnless(HAS_NETCDF, "the demo was built without netCDF")
    def test_a_netcdf_variable_is_filled(self) -> None:
        # A classic file: the dimension x of 2, no attributes, and the int v(x, x) with two values left unwritten.
        header = struct.pack(
            ">4s4i4s6i4s8i", b"CDF\1", 0, 10, 1, 1, b"x", 2, 0, 0, 11, 1, 1, b"v", 2, 0, 0, 0, 0, 4, 16, 84
        )
        path = self.folder / "field.nc"
        path.write_bytes(header + struct.pack(">4i", 6, -2147483647, -2147483647, 6))
        self.check_filled([path, "v"], [6, 6, 6, 6])
        self.assertIn("no variable 'w'; it has the variables 'v'", self.run_demo(path, "w").stderr)
        self.assertIn("name one of the variables", self.run_demo(path).stderr)

    def test_what_is_not_a_field_is_refused_by_name(self) -> None:
        cases: dict[str, tuple[tuple[int, ...], list[float]]] = {
            "has rank 1": ((2,), [1, 2]),
            "has no values": ((1, 1), [math.nan]),
            "mt::load": ((2, 2), [1]),
        }
        for complaint, (shape, values) in cases.items():
            with self.subTest(complaint):
                result = self.run_demo(self.write_field(shape, values))
                self.assertEqual(result.returncode, 1)
                self.assertIn(complaint, result.stderr)
                self.assertIn("field.npy", result.stderr)


if __name__ == "__main__":
    unittest.main()
