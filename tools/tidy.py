#!/usr/bin/env python3
"""Runs clang-tidy on the given files, with the flags that the build uses for them."""

import argparse
import json
import os
import re
import shlex
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
# Only what decides the meaning of the code: the rest is for g++ or nvcc, and clang would refuse it.
KEPT_FLAG = re.compile(r"-[DI].|-m(avx|fma|f16c|arch)")


def clang_flags(command: str, directory: Path) -> list[str]:
    words = shlex.split(command.replace("-isystem=", "-isystem "))
    flags = ["-std=c++20", f"-I{ROOT}"]
    for word, following in zip(words, [*words[1:], ""], strict=True):
        if KEPT_FLAG.match(word):
            flags.append(word)
        elif word == "-isystem":
            flags += [word, following]
        elif word == "-include":
            # Given to the driver, this would load g++'s precompiled header.
            flags += ["-Xclang", word, "-Xclang", following]
        elif word == "--options-file":
            flags += clang_flags((directory / following).read_text(), directory)
    return flags


def sources_of(unit: Path) -> set[Path]:
    """A unity build's file stands for those it includes, which then share one parse of libtorch."""
    if unit.parent.name != "Unity":
        return {unit}
    return {Path(name).resolve() for name in re.findall(r'#include "(.*)"', unit.read_text())}


def plan(build: Path, files: set[Path]) -> dict[Path, list[str]]:
    """The units to check and their flags. A header is checked with its source file, or else by itself."""
    units: dict[Path, list[str]] = {}
    uncovered = set(files)
    fallback: list[str] = []
    for entry in json.loads((build / "compile_commands.json").read_text()):
        unit = Path(entry["file"]).resolve()
        flags = clang_flags(entry["command"], Path(entry["directory"]))
        if not fallback and any("FUSEBENCH_HAS_CUDA" in flag for flag in flags):
            fallback = flags
        if sources_of(unit) & uncovered:
            units[unit] = flags
            uncovered -= sources_of(unit)
    included = {ROOT / name for path in files for name in re.findall(r'#include "(.*)"', path.read_text())}
    has_cuda = "-DFUSEBENCH_HAS_CUDA=1" in fallback
    for path in sorted(uncovered - included):
        if has_cuda or not needs_cuda(path):
            units[path] = fallback
    return units


def needs_cuda(path: Path) -> bool:
    return "cuda" in str(path.relative_to(ROOT)) or path.suffix in (".cu", ".cuh")


def language_flags(unit: Path) -> list[str]:
    if unit.suffix not in (".cu", ".cuh"):
        return ["-x", "c++"]
    nvcc = shutil.which("nvcc") or f"{os.environ.get('CUDA_HOME', '/usr/local/cuda')}/bin/nvcc"
    toolkit = Path(nvcc).resolve().parent.parent
    return ["-x", "cuda", "--cuda-host-only", f"--cuda-path={toolkit}", f"-isystem{toolkit}/include/cccl"]


def tidy(unit: Path, flags: list[str]) -> bool:
    config = [f"--config-file={ROOT}/.clang-tidy", "--quiet"]
    command = ["clang-tidy-22", *config, str(unit), "--", *language_flags(unit), "-w", *flags]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    if result.returncode != 0:
        print(result.stdout or result.stderr, flush=True)
    return result.returncode == 0


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, required=True, help="a configured build folder")
    parser.add_argument("files", type=Path, nargs="+")
    arguments = parser.parse_args()
    units = plan(arguments.build, {path.resolve() for path in arguments.files})
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        passed = list(pool.map(tidy, units, units.values()))
    return 0 if all(passed) else 1


if __name__ == "__main__":
    sys.exit(main())
