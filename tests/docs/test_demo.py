#!/usr/bin/env python3
"""Runs the demo, whose path is the first argument, as a user would."""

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


class Demo(unittest.TestCase):
    def setUp(self) -> None:
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.folder = Path(folder.name)

    def run_demo(self, *files: Path) -> subprocess.CompletedProcess[str]:
        return subprocess.run([DEMO, self.folder, *files], capture_output=True, text=True, check=False)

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

    def test_gaps_are_filled_within_reach_and_within_their_frame(self) -> None:
        gaps = [math.nan] * 6
        result = self.run_demo(self.write_field((2, 1, 7), [2.0, *gaps, *gaps, 8.0]))
        self.assertEqual(result.returncode, 0, result.stderr)
        with zipfile.ZipFile(self.folder / "field_filled.npz") as archive:
            self.assertEqual(struct.unpack("<14d", archive.read("data.npy")[-112:]), (2,) * 5 + (0,) * 4 + (8,) * 5)
            self.assertEqual(archive.read("mask.npy")[-14:], bytes([0] * 5 + [1] * 4 + [0] * 5))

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
