"""Checks that the product's includes keep to the layers, which it reads from the table in docs/architecture.md.

It also checks that both back ends and the unit tests have the same family folders.
Usage: layers.py [ROOT]
"""

from __future__ import annotations

import re
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).resolve().parent.parent
PAGE = "docs/architecture.md"
INCLUDE = re.compile(r'^\s*#\s*include\s*(?:"([^"]+)"|<(mt/[^>]+)>)', re.MULTILINE)
SEARCHED = ["include", "src", "."]
FAMILY_PARENTS = ["src/cpu", "cuda", "tests/unit"]
# The one header of the product that is written for the tests: with the simulator, it stands in for nvcc's keywords.
EXCEPTIONS = {("cuda/runtime/simt.cuh", "simt/device.hpp")}


class Layer(NamedTuple):
    name: str
    patterns: list[str]
    uses: set[str]


def read_layers(root: Path) -> list[Layer]:
    """The rows under "| Layer | Files | May include |", from the top layer to the bottom one."""
    page = (root / PAGE).read_text(encoding="utf-8")
    table = re.findall(r"^\| Layer \| Files \| May include \|.*\n.*\n((?:\|.*\n)+)", page, re.MULTILINE)[0]
    rows = [[cell.strip() for cell in row.split("|")[1:4]] for row in table.splitlines()]
    return [
        Layer(name, re.findall(r"`([^`]+)`", files), set(re.findall(r"\w[\w ]*", uses))) for name, files, uses in rows
    ]


def assign_files(root: Path, layers: list[Layer]) -> dict[Path, Layer]:
    """A file that two rows name belongs to the lower one. `{a,b}` stands for either, and a folder for all below it."""
    owners: dict[Path, Layer] = {}
    for layer in layers:
        for pattern in layer.patterns:
            start, choices, end = re.findall(r"([^{]*)\{?([^}]*)\}?(.*)", pattern)[0]
            for choice in choices.split(","):
                for path in root.glob(start + choice + end):
                    owners.update(dict.fromkeys([path, *path.rglob("*")], layer))
    return owners


def include_faults(root: Path) -> Iterator[str]:
    layers = read_layers(root)
    for place, layer in enumerate(layers):
        for name in sorted(layer.uses - {lower.name for lower in layers[place + 1 :]}):
            yield f"{PAGE} lets {layer.name} include {name}, which is not a layer below it"
    owners = assign_files(root, layers)
    sources = [path for folder in ["include", "src", "cuda"] for path in sorted((root / folder).rglob("*.*"))]
    for source in (path for path in sources if path.suffix in {".cpp", ".hpp", ".cu", ".cuh"}):
        shown = source.relative_to(root).as_posix()
        if source not in owners:
            yield f"{shown} is in no layer of {PAGE}"
            continue
        layer = owners[source]
        for name in map("".join, INCLUDE.findall(source.read_text(encoding="utf-8"))):
            used = next((owners[root / folder / name] for folder in SEARCHED if root / folder / name in owners), None)
            if used is None and (shown, name) not in EXCEPTIONS:
                yield f"{shown} includes {name}, which is in no layer: spell it from include/, src/ or the top"
            elif used is not None and used.name not in {layer.name, *layer.uses}:
                yield f"{shown} includes {name}, but {layer.name} may not include {used.name}"


def family_faults(root: Path) -> Iterator[str]:
    folders = {parent: {path.name for path in (root / parent).iterdir() if path.is_dir()} for parent in FAMILY_PARENTS}
    for parent, own in folders.items():
        for family in sorted(set().union(*folders.values()) - own):
            yield f"{parent} has no folder for the family {family}"


def main(root: str | Path = ROOT) -> None:
    sys.exit("\n".join([*include_faults(Path(root)), *family_faults(Path(root))]) or None)


if __name__ == "__main__":
    main(*sys.argv[1:])
