"""Count in each function's x86 assembly the innermost loops that work on whole registers. It needs Numba.

A vectorized loop leaves a scalar one for its remainder, so a function is as good as it gets when about half are.
The arguments are parts of the names of the kernels to look at, such as "hough.conics". `OUTVOTE_TARGET` applies.
"""

import re
import sys

from outvote._jit import codegen
from outvote._jit.subkernels import frontend
from outvote._jit.targets import host
from outvote._precompile import inventory

FUNCTION = re.compile(r"^\t\.type\t(\S+),@function\n(.*?)^\.Lfunc_end", re.MULTILINE | re.DOTALL)
BLOCK = re.compile(r"^(\.LBB\w+):\n((?:\t.*\n)*?)\tj\w+\t\1\n", re.MULTILINE)  # one that jumps to its own start
LEAST_INSTRUCTIONS = 6  # shorter loops only copy or clear


def functions_of(kernel, index):
    """Yield the kernel, and the subkernels that were not inlined into it."""
    module = frontend().translate(kernel, index, kernel.name(index))
    codegen.optimize(module, kernel.name(index), host())
    for symbol, text in FUNCTION.findall(host().machine().emit_assembly(module)):
        yield re.sub(r"^_ZN.*?\d([a-z_]+)B\d.*", r"\1", symbol), text


def main():
    functions = {}
    for kernel in inventory.kernels():
        if any(part in kernel.name(0) for part in sys.argv[1:] or ["consensus.search"]):
            for index in range(len(kernel.signatures)):
                functions |= functions_of(kernel, index)
    print("| Function | Loops | On 256 bits or more | Widest register |\n|---|---|---|---|")
    for name, text in sorted(functions.items()):
        if loops := [body for _, body in BLOCK.findall(text) if body.count("\n") >= LEAST_INSTRUCTIONS]:
            packed = [body for body in loops if re.search(r"%[yz]mm", body)]
            widest = max(re.findall(r"%([xyz]mm)", "".join(packed)), default="")
            print(f"| {name} | {len(loops)} | {len(packed)} | {widest} |")


if __name__ == "__main__":
    main()
