"""`python -m outvote._precompile.build FOLDER [TRIPLE]` writes the archives of a platform, by default this one."""

import itertools
import multiprocessing
import os
import sys
from concurrent.futures import ProcessPoolExecutor
from typing import Any

from outvote._jit import codegen, formula, shipped
from outvote._jit.kernels import Kernel
from outvote._jit.loader import Code
from outvote._jit.subkernels import frontend
from outvote._jit.targets import Target, host, targets_for
from outvote._precompile import inventory

# Each process holds Numba, some 500 MB, and translates the shared subkernels again.
MOST_PROCESSES = 8

Compiled = dict[str, list[Code]]  # by name, the code for each target


def build(folder: str, triple: str = "") -> None:
    """Compile all kernels and formulas for each target of a platform, on all cores."""
    targets = targets_for(triple.partition("-")[0] or host().architecture, triple)
    processes = min(os.cpu_count() or 1, MOST_PROCESSES)
    modules = [list(group) for _, group in itertools.groupby(inventory.kernels(), lambda kernel: kernel.__module__)]
    with ProcessPoolExecutor(processes, multiprocessing.get_context("spawn")) as pool:
        tracing = pool.submit(_trace_formulas)
        jobs = [pool.submit(_compile_kernels, kernels, targets) for kernels in modules]
        texts, fields = tracing.result()
        jobs += [pool.submit(_compile_formula, symbol, text, targets) for symbol, text in texts.items()]
        try:
            compiled = {name: codes for job in jobs for name, codes in job.result().items()}
        finally:
            pool.shutdown(cancel_futures=True)
    for index, target in enumerate(targets):
        entries: dict[str, Any] = {name: codes[index] for name, codes in compiled.items()}
        shipped.write(folder, target, entries | fields)


def _trace_formulas() -> formula.Recording:
    formula.recording = formula.Recording({}, {})
    inventory.make_formulas()
    return formula.recording


def _compile_formula(symbol: str, text: str, targets: list[Target]) -> Compiled:
    return {symbol: [formula.generate(symbol, text, target) for target in targets]}


def _compile_kernels(kernels: list[Kernel], targets: list[Target]) -> Compiled:
    compiled = {}
    for kernel in kernels:
        for index, name in enumerate(map(kernel.name, range(len(kernel.signatures)))):
            module = frontend().translate(kernel, index, name)
            compiled[name] = [codegen.generate(module.clone(), name, target) for target in targets]
    return compiled


if __name__ == "__main__":
    build(*sys.argv[1:])
