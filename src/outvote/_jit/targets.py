"""A target is a class of processors that get the same machine code."""

import functools
import os
from typing import NamedTuple

from llvmlite import binding


class Target(NamedTuple):
    """The `features` are LLVM's names for all that a processor must have, beyond its architecture's baseline."""

    name: str
    register_bytes: int
    processor: str = ""  # for which LLVM schedules
    features: tuple[str, ...] = ()
    tuning: tuple[str, ...] = ()
    triple: str = binding.get_process_triple()

    @property
    def architecture(self) -> str:
        return self.triple.partition("-")[0]

    def machine(self) -> binding.TargetMachine:
        """Return a code generator, whose code may be loaded at any address."""
        binding.initialize_all_targets()
        binding.initialize_all_asmprinters()
        features = ",".join([*(f"+{name}" for name in self.features), *self.tuning])
        relocation = "static" if self.architecture == "x86_64" else "default"
        target = binding.Target.from_triple(self.triple)
        return target.create_target_machine(self.processor, features, opt=3, reloc=relocation, jit=True)


_AVX2 = "avx2", "fma", "bmi", "bmi2", "lzcnt", "movbe", "f16c"
# Ice Lake and Zen 4 have these. Earlier processors slow their clock for 512 bits, and get AVX2.
_AVX512 = tuple(
    f"avx512{name}" for name in ("f", "cd", "dq", "bw", "vl", "vbmi", "vbmi2", "vnni", "bitalg", "vpopcntdq")
)


def targets_for(triple: str) -> list[Target]:
    """Return the targets of a platform, the fastest first. The last one runs on any of its processors."""
    if not triple.startswith("x86_64"):
        return [Target("baseline", 16, triple=triple)]
    wide = "-prefer-256-bit", "-false-deps-popcnt"
    return [
        Target("avx512", 64, "x86-64-v4", _AVX2 + _AVX512, wide, triple),
        Target("avx2", 32, "x86-64-v3", _AVX2, (), triple),
        Target("baseline", 16, "x86-64", triple=triple),
    ]


@functools.cache
def host() -> Target:
    """Return the fastest target that this processor runs, or the one that `OUTVOTE_TARGET` names."""
    targets = targets_for(binding.get_process_triple())
    present = binding.get_host_cpu_features() if len(targets) > 1 else {}
    usable = {target.name: target for target in targets if all(map(present.get, target.features))}
    name = os.environ.get("OUTVOTE_TARGET") or next(iter(usable))
    if name not in usable:
        raise ValueError(f"OUTVOTE_TARGET is {name!r}, but this processor runs only {' and '.join(usable)}.")
    return usable[name]
