"""The manual's examples."""

import doctest
import subprocess
import sys
from pathlib import Path

import masked_tensor as mt
import pytest

ROOT = Path(__file__).parents[2]


@pytest.mark.parametrize("page", ["README.md", "docs/python.md"])
def test_a_page(page):
    text = (ROOT / page).read_text().replace("```", "")  # or a fence would be taken for output
    failed, attempted = doctest.DocTestRunner().run(doctest.DocTestParser().get_doctest(text, {}, page, page, 0))
    assert attempted > 0 and failed == 0


def test_the_packages_docstring():
    assert doctest.testmod(mt) == (0, 3)


def test_a_field_that_is_larger_than_the_memory_of_dasks_workers():
    subprocess.run([sys.executable, ROOT / "docs/examples/cluster.py"], check=True, timeout=600)
