"""A target is a class of processors that get the same machine code."""

import functools
import os
import platform
from typing import NamedTuple

from numpy._core._multiarray_umath import __cpu_features__ as PRESENT  # what `numpy.show_runtime` prints


class Target(NamedTuple):
    """The `features` are LLVM's names for all that a processor must have, beyond its architecture's baseline."""

    name: str
    register_bytes: int
    architecture: str
    triple: str  # LLVM's name for the platform, or nothing for this one
    processor: str = ""  # for which LLVM schedules
    features: tuple[str, ...] = ()
    tuning: tuple[str, ...] = ()
    needs: tuple[str, ...] = ()  # NumPy's names, which imply the features; asking LLVM would mean importing it


_AVX2 = "avx2", "fma", "bmi", "bmi2", "lzcnt", "movbe", "f16c"
# Ice Lake and Zen 4 have these. Earlier processors slow their clock for 512 bits, and get AVX2.
_AVX512 = tuple(
    f"avx512{name}" for name in ("f", "cd", "dq", "bw", "vl", "vbmi", "vbmi2", "vnni", "bitalg", "vpopcntdq")
)


def targets_for(architecture: str, triple: str = "") -> list[Target]:
    """Return the targets of a platform, the fastest first. The last one runs on any of its processors."""
    if architecture != "x86_64":
        return [Target("baseline", 16, architecture, triple)]
    wide = "-prefer-256-bit", "-false-deps-popcnt"
    return [
        Target("avx512", 64, architecture, triple, "x86-64-v4", _AVX2 + _AVX512, wide, ("AVX512_ICL",)),
        Target("avx2", 32, architecture, triple, "x86-64-v3", _AVX2, (), ("AVX2", "FMA3", "F16C")),
        Target("baseline", 16, architecture, triple, "x86-64"),
    ]


@functools.cache
def host() -> Target:
    """Return the fastest target that this processor runs, or the one that `OUTVOTE_TARGET` names."""
    targets = targets_for("x86_64" if PRESENT["SSE2"] else platform.machine())
    usable = {target.name: target for target in targets if all(map(PRESENT.get, target.needs))}
    name = os.environ.get("OUTVOTE_TARGET") or next(iter(usable))
    if name not in usable:
        raise ValueError(f"OUTVOTE_TARGET is {name!r}, but this processor runs only {' and '.join(usable)}.")
    return usable[name]
