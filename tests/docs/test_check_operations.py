#!/usr/bin/env python3
"""The operation checker notices what it is there to notice."""

import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

HEADER = """\
#pragma once
namespace mt {
/** Not a call: commented(x) { */
namespace detail { MT_API Tensor hidden(Tensor x); }
struct Options { int count = limit(); };
template <class T>
class MaskedTensor {
  static_assert(Element<T>, "a string(x) {");
 public:
  MaskedTensor() : first_{0}, second_(1) {}
  MaskedTensor& operator=(const MaskedTensor&) & = default;
  void set(int value) & { inner(value); }
 private:
  void secret();
};
/// @{
template <class A, class B = A>
  requires(!std::same_as<A, B>)
[[nodiscard]] auto operator-(A a, B b) { return inner(a, b); }
template <class T>
[[nodiscard]] MaskedTensor<T> operator-(MaskedTensor<T> x);
Mask operator|(Mask a, Mask b);
template <class T>
MaskedTensor<sum_t<T>> sum(const MaskedTensor<T>& x, Options options = {}) { return {}; }
/// @}
MT_API void save(Path path);
}
"""
FILES = {
    "include/mt/a.hpp": HEADER,
    "docs/operations.md": "| Calls | Mask |\n|---|---|\n| `-`, `-x`, `\\|` | `a` |\n| `sum`, `x.set`, `save` | |\n",
    "tests/table/without_records.txt": "# Files\ntests/io.cpp save\n",
    "tests/io.cpp": "mt::save(path);\n",
    "suite.py": "for name in ['operator-', 'unary operator-', 'operator|', 'sum of two', 'set']:\n"
    "    print('  logged: record:', name)\n",
}


def check(path: str = "", old: str = "", new: str = "") -> tuple[int, str]:
    """The checker's status and complaints for a small project, after one replacement in one of its files."""
    with tempfile.TemporaryDirectory() as root:
        for name, text in FILES.items():
            Path(root, name).parent.mkdir(parents=True, exist_ok=True)
            Path(root, name).write_text(text.replace(old, new) if name == path else text)
        command = [sys.executable, str(Path(__file__).with_name("check_operations.py")), "--root", root]
        command += [sys.executable, str(Path(root, "suite.py"))]
        result = subprocess.run(command, capture_output=True, text=True, check=False)
        return result.returncode, result.stderr


class CheckOperations(unittest.TestCase):
    def test_a_project_that_agrees_passes(self) -> None:
        self.assertEqual(check(), (0, ""))

    def test_each_fault_fails_and_is_named(self) -> None:
        header, page, exceptions, test, suite = FILES
        faults = {
            "`fresh` is in the headers but not in docs": (header, "/// @}", "int fresh();"),
            "`x.secret` has no record": (header, "private:", ""),
            "`-x` is in the headers but not in docs": (page, "`-x`, ", ""),
            "`gone` is in docs/operations.md but not in the headers": (page, "`sum`", "`sum`, `gone`"),
            "`sum` has no record": (suite, "sum of two", "sum_by"),
            "`-` has no record": (suite, "['operator-', ", "["),
            "did not list its records": (suite, "record:", ""),
            "`gone` is in tests/table/without_records.txt but not in": (exceptions, "save", "save gone"),
            "`sum` is in tests/table/without_records.txt but has a record": (exceptions, "save", "save sum"),
            "`save` is not called": (test, "mt::", "// "),
        }
        for complaint, change in faults.items():
            with self.subTest(complaint):
                status, complaints = check(*change)
                self.assertEqual(status, 1)
                self.assertIn(complaint, complaints)


if __name__ == "__main__":
    unittest.main()
