#!/usr/bin/env python3
"""Checks that every relative link in README.md and docs/*.md leads to a file, and to a heading if it names one."""

from __future__ import annotations

import argparse
import re
import sys
from pathlib import Path
from urllib.parse import unquote, urlsplit

FENCED = re.compile(r"^( *)```.*?^\1```", re.MULTILINE | re.DOTALL)
CODE = re.compile(r"`[^`\n]*`")
HEADING = re.compile(r"^#{1,6} +(.*)", re.MULTILINE)
LINK = re.compile(r"(?:\]\(|^\[[^\]\n]+\]: +|\b(?:src|href)=\")([^\s)\"]+)", re.MULTILINE)


def prose(page: Path) -> str:
    """The text of a page, with blank lines for its code blocks."""
    return FENCED.sub(lambda block: "\n" * block[0].count("\n"), page.read_text(encoding="utf-8"))


def anchors(page: Path) -> set[str]:
    """The anchors that GitHub gives to the headings."""
    found: set[str] = set()
    for heading in HEADING.findall(prose(page)):
        words = re.sub(r"\]\([^)]*\)", "", heading).strip().lower()
        anchor = first = re.sub(r"[^\w\- ]", "", words).replace(" ", "-")
        repeats = 0
        while anchor in found:
            repeats += 1
            anchor = f"{first}-{repeats}"
        found.add(anchor)
    return found


def check(root: Path, page: Path) -> list[str]:
    """The faults of one page."""
    text = CODE.sub("", prose(page))
    faults = []
    for link in LINK.finditer(text):
        parts = urlsplit(link[1])
        if parts.scheme or parts.netloc:
            continue
        line = text.count("\n", 0, link.start()) + 1
        place = f"{page.relative_to(root)}:{line}"
        target = (page.parent / unquote(parts.path)).resolve() if parts.path else page
        if not target.exists() or not target.is_relative_to(root):
            faults.append(f"{place}: the project has no file {parts.path}")
        elif parts.fragment and target.suffix == ".md" and unquote(parts.fragment) not in anchors(target):
            faults.append(f"{place}: {target.name} has no heading #{parts.fragment}")
    return faults


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--root", type=Path, default=Path(__file__).resolve().parents[2], help="the project's folder")
    root: Path = parser.parse_args().root.resolve()
    pages = [root / "README.md", *sorted(root.glob("docs/*.md"))]
    sys.exit("\n".join(fault for page in pages for fault in check(root, page)) or None)


if __name__ == "__main__":
    main()
