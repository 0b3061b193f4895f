"""bench_all's flags, as they apply to many samples."""

from __future__ import annotations

import hashlib
import os
import re
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import cycle
from pathlib import Path

from fusebench_host.files import TORCH_COMPILE

DEFAULTS = {
    "--precision": "default",
    "--require": "correct",
    "--compile-timeout": "900",
    "--benchmark_min_warmup_time": "0.03",
}
NOT_FOR_MANY = re.compile(
    r"--(problem|candidate|plugin|report|shard|serve|help|version|benchmark_(out|format|list).*)"
)


def flag_name(flag: str) -> str:
    return flag.partition("=")[0]


def joined(words: Iterable[str]) -> list[str]:
    """`--seed 3` as `--seed=3`. None of bench_all's flags takes a folder here, so one stands for itself."""
    flags: list[str] = []
    for word in words:
        lacks_value = bool(flags) and flags[-1].startswith("--") and "=" not in flags[-1]
        if lacks_value and not word.startswith("--") and not os.path.isdir(word):
            flags[-1] += f"={word}"
        else:
            flags.append(word)
    return flags


def steps_of(assignment: str) -> list[dict[str, str]]:
    """Of one --set."""
    left, _, right = assignment.partition("=")
    names = [name.strip() for name in left.split(":")]
    steps = [[value.strip().lower() for value in step.split(":")] for step in right.split(",")]
    if "=" in right or not (right and all(names)) or any(len(step) not in (1, len(names)) for step in steps):
        raise ValueError(f"--set: {assignment!r} is not NAME=V[,V...] or NAME:NAME=V:V[,V:V...]")
    return [dict(zip(names, cycle(step))) for step in steps]


@dataclass(frozen=True)
class Settings:
    flags: tuple[str, ...]  # without these:
    device: str | None
    baseline: tuple[Path, bytes] | None

    def values(self, name: str) -> list[str]:
        return [flag.partition("=")[2] for flag in self.flags if flag_name(flag) == name]

    def sizes(self) -> dict[str, str]:
        """The names that --set gives, each with its first value."""
        sweeps = (steps_of(assignment)[0] for assignment in reversed(self.values("--set")))
        return {name: value for step in sweeps for name, value in step.items()}

    def flags_for(self, problems_sizes: Iterable[str]) -> list[str]:
        """A problem takes only the names that it has."""
        flags, known = [flag for flag in self.flags if flag_name(flag) != "--set"], set(problems_sizes)
        for steps in map(steps_of, self.values("--set")):
            if names := sorted(steps[0].keys() & known):
                values = ",".join(":".join(step[name] for name in names) for step in steps)
                flags.append(f"--set={':'.join(names)}={values}")
        return flags

    def compile_seconds(self) -> float:
        return float(self.values("--compile-timeout")[-1].strip().removesuffix("s"))

    def digest(self) -> bytes:
        baseline = self.baseline and (self.baseline[0].name, self.baseline[1])
        return hashlib.sha256(ascii((self.flags, baseline)).encode()).digest()


def settings_from(words: Iterable[str]) -> Settings:
    """The values are left for bench_all to check."""
    if isinstance(words, str):
        raise TypeError("flags must be a list of words, not one string")
    flags, device, baseline = [], None, None
    for flag in joined(words):
        name, _, value = flag.partition("=")
        if NOT_FOR_MANY.fullmatch(name):
            raise ValueError(f"{name} is for bench_all alone: here the samples and the outputs are given")
        if name == "--device":
            device = value.strip().lower()
            if device not in ("cpu", "cuda"):
                raise ValueError(f"--device takes one of cuda and cpu here, not {value!r}")
        elif name == "--set" and steps_of(value):
            flags.append(flag)
        elif name == "--baseline" and value.strip().lower() == "eager":
            baseline = None
        elif name == "--baseline" and value != TORCH_COMPILE:
            path = Path(value).expanduser().absolute()
            if not path.is_file():
                raise ValueError(f"--baseline: {value} is neither a file nor {TORCH_COMPILE}")
            baseline = path, path.read_bytes()
        else:
            flags.append(flag)
    given = set(map(flag_name, flags))
    defaults = DEFAULTS if "--benchmark_min_time" in given else {**DEFAULTS, "--interval": "2"}
    flags += [f"{name}={value}" for name, value in defaults.items() if name not in given]
    return Settings(tuple(sorted(flags, key=flag_name)), device, baseline)
