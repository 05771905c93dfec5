#!/usr/bin/env python3
"""The link checker notices what it is there to notice."""

import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

PAGE = "# A page\n## `cast<U>(x)`, in short\n## Twice\n## Twice\n```sh\n# comment\n```\n"


def check(readme: str) -> tuple[int, str]:
    """The checker's status and complaints for a README beside docs/page.md."""
    with tempfile.TemporaryDirectory() as root:
        Path(root, "docs").mkdir()
        Path(root, "docs/page.md").write_text(PAGE)
        Path(root, "README.md").write_text(readme)
        command = [sys.executable, str(Path(__file__).with_name("check_links.py")), "--root", root]
        result = subprocess.run(command, capture_output=True, text=True, check=False)
        return result.returncode, result.stderr


class CheckLinks(unittest.TestCase):
    def test_sound_links_and_code_pass(self) -> None:
        links = "# Top\n[a](#top) [b](docs) [c](docs/page.md#castux-in-short) [d](docs/page.md#twice-1)\n"
        self.assertEqual(check(links + "[e](https://example.org/x) `f[0](x)`\n```\n[&](auto x)\n```\n"), (0, ""))

    def test_each_fault_fails_and_is_named(self) -> None:
        faults = {
            "[a](docs/gone.md)": "no file docs/gone.md",
            "![a](gone.svg)": "no file gone.svg",
            "[a]: gone.md": "no file gone.md",
            "[a](..)": "no file ..",
            "[a](#top)": "README.md has no heading #top",
            "[`a`](docs/page.md#comment)": "page.md has no heading #comment",
        }
        for link, complaint in faults.items():
            with self.subTest(link):
                status, complaints = check(f"```\n```\n{link}\n")
                self.assertEqual(status, 1)
                self.assertRegex(complaints, f"^README.md:3: .*{complaint}")


if __name__ == "__main__":
    unittest.main()
