#!/usr/bin/env python3
"""Checks that the headers, docs/operations.md and the table in tests/table name the same operations.

An operation is a function or an operator of namespace `mt`, or a public member of MaskedTensor or Accumulator other
than a constructor. Each must be in the first column of a table headed "Calls" on the page, and must have a record whose
name starts with its own, or else a line in tests/table/without_records.txt.
"""

from __future__ import annotations

import argparse
import re
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

PAGE = "docs/operations.md"
EXCEPTIONS = "tests/table/without_records.txt"
# The page writes members as `x.set` and `Accumulator::sum`, and operators as `+`, `+=` and, for negation, `-x`.
MEMBER_PREFIXES = {"MaskedTensor": "x.", "Accumulator": "Accumulator::"}

NOT_CODE = re.compile(
    r"//[^\n]*|/\*.*?\*/|\"(?:\\.|[^\"\\\n])*\"|(?<!\w)'(?:\\.|[^'\\\n])*'|^[ \t]*#(?:\\\n|[^\n])*|\[\[\w+\]\]",
    re.MULTILINE | re.DOTALL,
)
TOKEN = re.compile(r"\boperator\b\s*(?:\(\)|[^\s\w(]+)|\w+|::|\S")
CLOSERS = {"(": ")", "{": "}", "<": ">"}
NOT_NAMES = {"requires", "decltype", "static_assert", "alignas", "explicit", "sizeof", "__attribute__"}


def group(opener: str, tokens: Iterator[str]) -> list[str]:
    """Takes the tokens up to the bracket that closes `opener`."""
    inside: list[str] = []
    depth = 1
    for token in tokens:
        depth += (token == opener) - (token == CLOSERS[opener])
        if depth == 0:
            return inside
        inside.append(token)
    sys.exit(f"a header has a '{opener}' that is never closed")


def function_name(head: list[str], owner: str) -> str | None:
    """The operation that a declaration declares, if any. Each pair of parentheses in it is one token."""
    if head[:1] in ([","], ["using"]) or head[-2:] in (["=", "default"], ["=", "delete"]):
        return None
    for name, following in zip(head, head[1:]):
        if name == "=":
            return None
        if name.startswith("operator") and following.startswith("(") and not name.isidentifier():
            symbol = name.removeprefix("operator").strip()
            return "-x" if symbol == "-" and not owner and "," not in following else symbol
        if name.isidentifier() and following.startswith("(") and name not in NOT_NAMES:
            return None if name == owner else MEMBER_PREFIXES.get(owner, "") + name
    return None


def declared(tokens: Iterator[str], owner: str = "") -> Iterator[str]:
    """The operations of a file, of a namespace or of the class `owner`. Bodies and `detail` are stepped over."""
    head: list[str] = []
    is_public = not owner
    for token in tokens:
        if token == "(":
            head.append("(" + " ".join(group(token, tokens)))
        elif token == "<" and head[-1:] == ["template"]:
            group(token, tokens)
            head.pop()
        elif token == ":" and head in (["public"], ["protected"], ["private"]):
            is_public = head.pop() == "public"
        elif token in ("{", ";"):
            body = iter(group(token, tokens) if token == "{" else [])
            if "namespace" in head:
                yield from [] if "detail" in head else declared(body)
            elif head[:1] == ["class"]:
                for name in MEMBER_PREFIXES.keys() & head:
                    yield from declared(body, name)
            elif is_public and (operation := function_name(head, owner)):
                yield operation
            head = []
        else:
            head.append(token)


def code(path: Path) -> str:
    """A C++ file without its comments, literals, directives and attributes."""
    return NOT_CODE.sub(" ", path.read_text(encoding="utf-8"))


def in_headers(root: Path) -> set[str]:
    return {name for path in root.glob("include/mt/*.hpp") for name in declared(iter(TOKEN.findall(code(path))))}


def on_page(root: Path) -> set[str]:
    tables = re.findall(r"^\| Calls \|.*\n((?:\|.*\n)+)", (root / PAGE).read_text(encoding="utf-8"), re.MULTILINE)
    cells = [re.split(r"(?<!\\)\|", row)[1] for table in tables for row in table.splitlines()]
    return {name.replace("\\|", "|") for cell in cells for name in re.findall(r"`([^`]+)`", cell)}


def with_records(suite: list[str]) -> set[str]:
    """What the built suite has records of, spelled as on the page. A record may be of a function or of a member."""
    command = [*suite, "--test-case=each record has a name of its own", "--success", "--no-colors"]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    records = re.findall(r"\brecord: (.+)", result.stdout)
    if result.returncode != 0 or not records:
        sys.exit(f"the suite did not list its records:\n{result.stdout}{result.stderr}")
    names = {record.replace("unary operator-", "-x").split()[0].removeprefix("operator") for record in records}
    return names | {"x." + name for name in names}


def without_records(root: Path) -> dict[str, str]:
    """The test file of each operation that cannot have a record."""
    lines = (line.partition("#")[0].split() for line in (root / EXCEPTIONS).read_text(encoding="utf-8").splitlines())
    return {name: words[0] for words in lines for name in words[1:]}


def calls(path: Path, name: str) -> bool:
    member = re.sub(r"^(x\.|\w+::)", ".", name)
    if not member.lstrip(".").isidentifier():
        return path.is_file() and f" {name} " in code(path)
    start = "" if member != name else r"(?<![\w.])"
    return path.is_file() and re.search(rf"{start}{re.escape(member)}(<[\w:]+>)?\(", code(path)) is not None


def check(root: Path, suite: list[str]) -> list[str]:
    public, listed, recorded, excepted = in_headers(root), on_page(root), with_records(suite), without_records(root)
    uncalled = {name for name, path in excepted.items() if not calls(root / path, name)}
    faults = {
        f"is in the headers but not in {PAGE}": public - listed,
        f"is in {PAGE} but not in the headers": listed - public,
        f"has no record in tests/table, and is not in {EXCEPTIONS}": public - recorded - excepted.keys(),
        f"is in {EXCEPTIONS} but not in the headers": excepted.keys() - public,
        f"is in {EXCEPTIONS} but has a record": excepted.keys() & recorded,
        f"is not called by the test that {EXCEPTIONS} gives for it": uncalled,
    }
    return [f"`{name}` {fault}" for fault, names in faults.items() for name in sorted(names)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("suite", nargs="+", help="the command that runs the built suite, such as build/x/tests/suite")
    parser.add_argument("--root", type=Path, default=Path(__file__).resolve().parents[2], help="the project's folder")
    arguments = parser.parse_args()
    sys.exit("\n".join(check(arguments.root, arguments.suite)) or None)


if __name__ == "__main__":
    main()
