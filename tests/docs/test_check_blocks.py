#!/usr/bin/env python3
"""The block checker notices what it is there to notice."""

import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

SOURCE = """\
/// Twice a number.
template <class T>
T twice(T x) {
  return x + x;
}

TEST_CASE("braces") {
  CHECK(text == "}");  // }
  CHECK(twice(1) == 2);
}
"""
DEFINITION = "/// Twice a number.\ntemplate <class T>\nT twice(T x) {\n  return x + x;\n}\n"
BODY = 'CHECK(text == "}");  // }\nCHECK(twice(1) == 2);\n'


def block(source: str, code: str) -> str:
    return f"<!-- from {source} -->\n```cpp\n{code}```\n"


def check(page: str, *options: str) -> tuple[int, str, str]:
    """The checker's status and complaints for a README, and the README afterwards."""
    with tempfile.TemporaryDirectory() as root:
        Path(root, "a.cpp").write_text(SOURCE)
        Path(root, "README.md").write_text(page)
        command = [sys.executable, str(Path(__file__).with_name("check_blocks.py")), "--root", root, *options]
        result = subprocess.run(command, capture_output=True, text=True, check=False)
        return result.returncode, result.stderr, Path(root, "README.md").read_text()


class CheckBlocks(unittest.TestCase):
    def test_faithful_blocks_pass(self) -> None:
        page = block("a.cpp: braces", BODY) + block("a.cpp: T twice", DEFINITION) + block("a.cpp", SOURCE)
        page += "```sh\n./dev test\n```\n"
        self.assertEqual(check(page), (0, "", page))

    def test_each_fault_fails_and_is_named(self) -> None:
        faults = {
            "drifted": block("a.cpp: braces", BODY.replace("2", "3")),
            "needs '<!-- from": "```cpp\nint x;\n```\n",
            "no file b.cpp": block("b.cpp", ""),
            "on 0 lines": block("a.cpp: thrice", ""),
            "on 2 lines": block("a.cpp: twice", ""),
        }
        for complaint, page in faults.items():
            with self.subTest(complaint):
                status, complaints, _ = check(page)
                self.assertEqual(status, 1)
                self.assertRegex(complaints, f"^README.md:1: .*{complaint}")

    def test_rewriting_mends_every_block(self) -> None:
        stale = block("a.cpp: braces", "") + "Text.\n" + block("a.cpp: T twice", "old\n")
        fresh = block("a.cpp: braces", BODY) + "Text.\n" + block("a.cpp: T twice", DEFINITION)
        self.assertEqual(check(stale, "--rewrite"), (0, "", fresh))


if __name__ == "__main__":
    unittest.main()
