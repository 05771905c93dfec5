"""Builds the examples and the demo of each release, from git's history, against today's library, and runs them."""

from __future__ import annotations

import argparse
import io
import json
import re
import shutil
import subprocess
import sys
import tarfile
from pathlib import Path

HERE = Path(__file__).resolve().parent
ROOT = HERE.parent.parent
COMMITS = dict(line.split() for line in (HERE / "releases.txt").read_text().splitlines())
SKIPPED = 77


def run(*command: str | Path, folder: Path) -> None:
    if subprocess.call(command, cwd=folder) != 0:
        sys.exit(f"failed in {folder}: {' '.join(map(str, command))}")


def git(*arguments: str) -> bytes:
    return subprocess.check_output(["git", "-C", ROOT, *arguments])


def skip_without_history(commit: str) -> None:
    """A full clone that lacks the commit is not skipped: that is a mistake in releases.txt, and fails later."""
    if not (ROOT / ".git").exists():
        reason = f"{ROOT} is not a git checkout"
    elif git("rev-parse", "--is-shallow-repository") == b"true\n" and commit not in git("rev-list", "--all").decode():
        reason = "this clone is shallow; `git fetch --unshallow` gets the rest"
    else:
        return
    print(f"skipped, for want of commit {commit}: {reason}")
    sys.exit(SKIPPED)


def extract(commit: str, folder: Path) -> None:
    shutil.rmtree(folder, ignore_errors=True)
    with tarfile.open(fileobj=io.BytesIO(git("archive", commit))) as archive:
        archive.extraction_filter = getattr(tarfile, "data_filter", None)
        archive.extractall(folder)


def build_program(build: Path, program: Path, sources: list[Path]) -> None:
    """Compiles and links as Meson does for `release-load`, which is how it does for any user of the library.

    That program finds the library by a relative path, so `program` must be in the same folder.
    """
    targets = json.loads((build / "meson-info/intro-targets.json").read_text())
    compiling, linking = next(target["target_sources"] for target in targets if target["name"] == "release-load")
    objects = [source.with_suffix(".o") for source in sources]
    for source, output in zip(sources, objects):
        # A new warning, such as that a call is deprecated, does not break a program.
        run(*compiling["compiler"], *compiling["parameters"], "-w", "-c", source, "-o", output, folder=build)
    run(*linking["linker"], "-o", program, *objects, *linking["parameters"], folder=build)


def joined(examples: list[Path]) -> list[Path]:
    """Joins the examples into a few sources, since parsing the headers takes longer than compiling an example does.

    Only those that include the same headers of the library are joined, so none is helped by another's includes.
    Each goes in a namespace of its own, after all their headers.
    """
    groups: dict[frozenset[str], list[Path]] = {}
    for example in examples:
        groups.setdefault(frozenset(re.findall(r"#include <mt/.*>", example.read_text())), []).append(example)
    sources = []
    for group in groups.values():
        lines = [line for example in group for line in re.findall(r"#include <.*>", example.read_text())]
        lines += [f'namespace example_{example.stem} {{\n#include "{example.name}"\n}}' for example in group]
        sources.append(group[0].with_name(f"joined_{group[0].name}"))
        sources[-1].write_text("\n".join(lines) + "\n")
    return sources


def check_examples(build: Path, tree: Path, left_out: list[str]) -> None:
    found = {path.name: path for path in sorted(tree.glob("docs/examples/*.?pp")) if path.name not in left_out}
    print("examples:", *found, "\nleft out:", *left_out, flush=True)
    # Both of these have doctest's main, and netcdf.cpp has cases as well.
    main_source = found.pop("main.cpp")
    main_source = found.pop("netcdf.cpp", main_source)
    # The headers have functions but no cases, so they are only compiled.
    headers = tree / "docs/examples/headers.cpp"
    headers.write_text("".join(f'#include "{name}"\n' for name in found if name.endswith(".hpp")))
    cases = joined([path for path in found.values() if path.suffix == ".cpp"])

    examples, demo = tree.with_name(f"{tree.name}-examples"), tree.with_name(f"{tree.name}-demo")
    build_program(build, examples, [main_source, headers, *cases])
    run(examples, folder=tree)
    build_program(build, demo, sorted(tree.glob("docs/demo/*.cpp")))
    run(sys.executable, next(tree.rglob("test_demo.py")), demo, folder=tree)


def contents(folder: Path) -> dict[str, bytes]:
    return {path.name: path.read_bytes() for path in folder.glob("*")}


def check_saved_files(tree: Path, kept: Path) -> None:
    """Builds the release's own library, and has it write the files afresh."""
    with (tree / "meson.build").open("a") as file:
        file.write(f"executable('write', '{HERE / 'write.cpp'}', dependencies: mt_dep)\n")
    options = ["-Dtests=false", "-Dcuda=disabled", "-Dblas=disabled", "-Dinstruction_sets=sse2", "-Doptimization=0"]
    run("meson", "setup", *options, "build", folder=tree)
    run("meson", "compile", "-C", "build", "write", folder=tree)
    written = tree / "written"
    written.mkdir()
    run(tree / "build/write", written, folder=tree)
    old, new = contents(kept), contents(written)
    if different := sorted(name for name in old.keys() | new.keys() if old.get(name) != new.get(name)):
        sys.exit(f"the release wrote {written}, which differs from {kept} in: {', '.join(different)}")
    print(f"the release writes the {len(new)} files of {kept}, byte for byte")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, help="a build folder, in which tests/release/release-load is built")
    parser.add_argument("--release", choices=COMMITS, help="only this one")
    parser.add_argument("--without", nargs="*", default=["libtorch.cpp"], metavar="FILE", help="examples to leave out")
    parser.add_argument(
        "--rebuild",
        action="store_true",
        help="instead, build each release's library and confirm that it writes the files that are kept here",
    )
    options = parser.parse_args()
    build = options.build.resolve()
    for release in [options.release] if options.release else COMMITS:
        skip_without_history(COMMITS[release])
        tree = build / "tests/release" / release
        extract(COMMITS[release], tree)
        if options.rebuild:
            check_saved_files(tree, HERE / release)
        else:
            check_examples(build, tree, options.without)


if __name__ == "__main__":
    main()
