#!/usr/bin/env python3
"""Checks that every C++ block in README.md and docs/*.md is cut from code that is compiled.

The line above a block names its source, and some text that only one line of that file holds:

    <!-- from docs/examples/windows.cpp: fold rescales -->

The block is the definition or statement that starts on that line, or just the body if it is a TEST_CASE.
In a Python file it is a definition at the top level.
With no colon and no text, the block is the whole file. `--rewrite` brings the blocks up to date.
"""

from __future__ import annotations

import argparse
import difflib
import itertools
import re
import sys
import textwrap
from pathlib import Path

BLOCK = re.compile(
    r"^(?:<!-- from (?P<path>[^\s:]+)(?:: (?P<anchor>[^\n]+))? -->\n+)?"
    r"(?P<indent> *)```(?P<language>[^\n]*)\n(?P<code>.*?)^(?P=indent)```",
    re.MULTILINE | re.DOTALL,
)
CPP_LANGUAGES = {"cpp", "c++", "cxx", "cc", "hpp", "c", "cuda"}
LITERAL_OR_COMMENT = re.compile(r'"(?:\\.|[^"\\])*"|\'(?:\\.|[^\'\\])\'|//.*')


class SourceError(Exception):
    """A block's source cannot be found."""


def definition(lines: list[str]) -> list[str]:
    """The first lines, up to the end of the first whole definition or statement."""
    depth = 0
    for count, line in enumerate(lines, start=1):
        code = LITERAL_OR_COMMENT.sub("", line).rstrip()
        depth += sum(map(code.count, "({")) - sum(map(code.count, ")}"))
        if depth == 0 and code.endswith((";", "}", ",")):
            return lines[:count]
    raise SourceError(f"'{lines[0].strip()}' starts no whole definition")


def cut(root: Path, path: str | None, anchor: str | None) -> str:
    """What a block with this source should hold."""
    if path is None:
        raise SourceError("a C++ block needs '<!-- from FILE: TEXT -->' on the line above it")
    if not (root / path).is_file():
        raise SourceError(f"there is no file {path}")
    lines = (root / path).read_text(encoding="utf-8").splitlines(keepends=True)
    if anchor is None:
        return "".join(lines)
    starts = [number for number, line in enumerate(lines) if anchor in line]
    if len(starts) != 1:
        raise SourceError(f"'{anchor}' is on {len(starts)} lines of {path}, and must be on one")
    start = starts[0]
    if path.endswith(".py"):
        body = itertools.takewhile(lambda line: line[0].isspace(), lines[start + 1 :])
        return "".join([lines[start], *body]).rstrip() + "\n"
    if lines[start].startswith("TEST_CASE("):
        return textwrap.dedent("".join(definition(lines[start:])[1:-1]))
    while start > 0 and lines[start - 1].lstrip().startswith(("template", "requires", "//")):
        start -= 1
    return textwrap.dedent("".join(definition(lines[start:])))


def check(root: Path, page: Path, rewrite: bool) -> list[str]:
    """The faults of one page, less those that rewriting has mended."""
    text = mended = page.read_text(encoding="utf-8")
    faults = []
    for block in reversed(list(BLOCK.finditer(text))):
        if block["path"] is None and block["language"].strip().lower() not in CPP_LANGUAGES:
            continue
        line = text.count("\n", 0, block.start()) + 1
        place = f"{page.relative_to(root)}:{line}"
        try:
            code = cut(root, block["path"], block["anchor"])
        except SourceError as error:
            faults.append(f"{place}: {error}")
            continue
        if rewrite:
            mended = mended[: block.start("code")] + code + mended[block.end("code") :]
        elif code != block["code"]:
            difference = difflib.unified_diff(
                block["code"].splitlines(), code.splitlines(), "page", "source", lineterm=""
            )
            faults.append(
                "\n".join([f"{place}: the block has drifted; run tests/docs/check_blocks.py --rewrite", *difference])
            )
    if mended != text:
        page.write_text(mended, encoding="utf-8")
    return faults[::-1]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--rewrite", action="store_true", help="replace each block with its source")
    parser.add_argument("--root", type=Path, default=Path(__file__).resolve().parents[2], help="the project's folder")
    arguments = parser.parse_args()
    root: Path = arguments.root
    pages = [root / "README.md", *sorted(root.glob("docs/*.md"))]
    faults = [fault for page in pages for fault in check(root, page, arguments.rewrite)]
    sys.exit("\n".join(faults) or None)


if __name__ == "__main__":
    main()
