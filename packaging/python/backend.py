"""What pip calls to build the package: meson-python, with an sdist and a wheel that carry their C++ dependencies."""

from __future__ import annotations

import os
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import mesonpy  # type: ignore[import-not-found]

build_editable = mesonpy.build_editable
get_requires_for_build_editable = mesonpy.get_requires_for_build_editable
get_requires_for_build_sdist = mesonpy.get_requires_for_build_sdist
get_requires_for_build_wheel = mesonpy.get_requires_for_build_wheel

# What `./dev` has installed in this checkout comes after the user's own, and saves a download.
for variable, folder in [("PATH", "bin"), ("PKG_CONFIG_PATH", "lib/pkgconfig"), ("PKG_CONFIG_PATH", "share/pkgconfig")]:
    folders = [os.environ.get(variable), str(Path.cwd() / ".env/conda" / folder)]
    os.environ[variable] = os.pathsep.join(filter(None, folders))


def output(*command: str | Path) -> str:
    return subprocess.check_output(command, text=True).strip()


def build_sdist(sdist_directory: str, config_settings: dict[str, Any] | None = None) -> str:
    """`meson dist` packs only the subprojects that the build uses, so the build must not take installed libraries."""
    settings = config_settings or {}
    given = settings.get("setup-args", [])
    arguments = [*([given] if isinstance(given, str) else given), "--force-fallback-for=xsimd,miniz"]
    return str(mesonpy.build_sdist(sdist_directory, {**settings, "setup-args": arguments}))


def bundle_libraries(module: Path) -> None:
    """Copies GCC's OpenMP and a shared miniz beside the module, which then searches only its own folder.

    The copies get new names. The loader keeps one library of each name, so ours would otherwise stand in for the one
    that a package such as PyTorch brings. LLVM's OpenMP is left out, because it aborts if it is loaded twice.
    """
    for name, source in re.findall(r"(lib(?:gomp|miniz)\.so\S*) => (.*) \(0x", output("ldd", module)):
        if name.startswith("libgomp"):
            # The one that the loader finds in a conda environment may be LLVM's under this name.
            source = output(*shlex.split(os.environ.get("CXX", "c++")), "-print-file-name=libgomp.so")
        copy = module.with_name(name.replace(".so", "-masked-tensor.so"))
        shutil.copyfile(source, copy)
        output("strip", copy)
        output("patchelf", "--remove-rpath", copy)
        output("patchelf", "--set-soname", copy.name, copy)
        output("patchelf", "--replace-needed", name, copy.name, module)
    output("patchelf", "--set-rpath", "$ORIGIN", module)


def build_wheel(
    wheel_directory: str, config_settings: dict[str, Any] | None = None, metadata_directory: str | None = None
) -> str:
    name: str = mesonpy.build_wheel(wheel_directory, config_settings, metadata_directory)
    if sys.platform == "linux":
        with tempfile.TemporaryDirectory() as scratch:
            output(sys.executable, "-m", "wheel", "unpack", "--dest", scratch, Path(wheel_directory, name))
            [contents] = Path(scratch).iterdir()
            [module] = contents.glob("masked_tensor/_core.*.so")
            output("strip", module)
            bundle_libraries(module)
            output(sys.executable, "-m", "wheel", "pack", "--dest-dir", wheel_directory, contents)
    return name
