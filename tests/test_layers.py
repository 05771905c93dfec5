"""Plants each kind of fault in a small project, and checks that layers.py names it."""

import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

TABLE = """| Layer | Files | May include | Job |
|---|---|---|---|
| API | `include/mt` | base | |
| back end | `src/cpu`, `cuda` | %s | |
| base | `include/mt/{element,shape}.hpp` | | |
"""

SOUND = {
    "docs/architecture.md": TABLE % "base",
    "include/mt/element.hpp": "",
    "include/mt/shape.hpp": '#include "mt/element.hpp"',
    "include/mt/tensor.hpp": '#include "mt/shape.hpp"',
    "src/cpu/scan/scan.cpp": '#include <vector>\n#include "mt/shape.hpp"',
    "cuda/scan/scan.cu": '#include "cuda/scan/plan.cuh"',
    "cuda/scan/plan.cuh": "",
    "tests/unit/scan/scans.cpp": "",
}


def complaints(changes):
    with tempfile.TemporaryDirectory() as root:
        for name, text in {**SOUND, **changes}.items():
            Path(root, name).parent.mkdir(parents=True, exist_ok=True)
            Path(root, name).write_text(text)
        result = subprocess.run([sys.executable, Path(__file__).with_name("layers.py"), root], capture_output=True)
    assert (result.returncode != 0) == bool(result.stderr)
    return result.stderr.decode()


class Layers(unittest.TestCase):
    def test_a_sound_project_passes(self):
        self.assertEqual(complaints({}), "")

    def test_a_kernel_may_not_include_the_typed_api(self):
        for line in ['#include "mt/tensor.hpp"', "#include <mt/tensor.hpp>"]:
            self.assertIn("back end may not include API", complaints({"cuda/scan/plan.cuh": line}))

    def test_nor_may_a_header_that_kernels_use(self):
        self.assertIn("base may not include API", complaints({"include/mt/shape.hpp": '#include "mt/tensor.hpp"'}))

    def test_a_relative_path_is_no_way_round(self):
        line = '#include "../../include/mt/tensor.hpp"'
        self.assertIn("which is in no layer", complaints({"cuda/scan/plan.cuh": line}))

    def test_a_new_folder_needs_a_row(self):
        self.assertIn("src/new/file.cpp is in no layer", complaints({"src/new/file.cpp": ""}))

    def test_the_table_may_not_point_upwards(self):
        self.assertIn("API, which is not a layer below it", complaints({"docs/architecture.md": TABLE % "base, API"}))

    def test_the_back_ends_have_the_same_families(self):
        self.assertIn("cuda has no folder for the family sort", complaints({"src/cpu/sort/sort.cpp": ""}))


if __name__ == "__main__":
    unittest.main()
