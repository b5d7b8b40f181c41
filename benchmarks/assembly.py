"""Compile afresh, and count in each function's x86 assembly the innermost loops that work on whole registers.

A vectorized loop leaves a scalar one for its remainder, so a function is as good as it gets when about half are.
Arguments are Python expressions to run in place of a fit, such as "ov.hough.circles(np.eye(99))".
"""

import gc
import os
import re
import sys
import tempfile

import numpy as np

FUNCTION = re.compile(r"^\t\.type\t(\S+),@function\n(.*?)^\.Lfunc_end", re.MULTILINE | re.DOTALL)
BLOCK = re.compile(r"^(\.LBB\w+):\n((?:\t.*\n)*?)\tj\w+\t\1\n", re.MULTILINE)  # one that jumps to its own start
LEAST_INSTRUCTIONS = 6  # shorter loops only copy or clear


def functions_of(library):
    for symbol, text in FUNCTION.findall(library.get_asm_str()):
        if "cpython" not in symbol:
            yield re.sub(r"^_ZN.*?\d([a-z_]+)_[0-9a-f]{12}.*", r"\1", symbol), text


def main():
    from numba.core.dispatcher import Dispatcher

    import outvote as ov
    from outvote._jit import Formula, formula
    from outvote.consensus.formulas.registry import compiled

    for expression in sys.argv[1:] or ["ov.fit(ov.Fundamental, *ov.synthetic.fundamental(10_000).data)"]:
        eval(expression, {"ov": ov, "np": np})
    functions = {}
    for kernel in [item for item in gc.get_objects() if isinstance(item, Dispatcher)]:
        if kernel.__module__.startswith("outvote") and not kernel.targetoptions["no_cpython_wrapper"]:
            for result in kernel.overloads.values():
                functions |= functions_of(result.library)
    for name, item in vars(compiled(ov.Fundamental.family)).items():
        if isinstance(item, Formula):
            ((_, functions[f"Fundamental's {name}"]),) = functions_of(formula._libraries[item.key])
    print("| Function | Loops | On 256 bits or more | Widest register |\n|---|---|---|---|")
    for name, text in sorted(functions.items()):
        if loops := [body for _, body in BLOCK.findall(text) if body.count("\n") >= LEAST_INSTRUCTIONS]:
            packed = [body for body in loops if re.search(r"%[yz]mm", body)]
            widest = max(re.findall(r"%([xyz]mm)", "".join(packed)), default="")
            print(f"| {name} | {len(loops)} | {len(packed)} | {widest} |")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as os.environ["OUTVOTE_CACHE_DIR"]:
        main()
