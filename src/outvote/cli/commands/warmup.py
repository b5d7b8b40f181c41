"""`outvote warmup`"""

import sys
import time

from outvote.cli import commands


def command() -> None:
    """Compile everything now, so that no later call has to.

    Example: outvote warmup
    """
    for name, module in commands.modules().items():
        if hasattr(module, "warm_up"):
            start = time.perf_counter()
            module.warm_up()
            print(f"{name}: ready after {time.perf_counter() - start:.1f} s", file=sys.stderr)
