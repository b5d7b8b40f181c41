"""`outvote warmup`"""

import time

from outvote.cli import commands, output


def command() -> None:
    """Compile every model and command now, so that later calls need not.

    Example: outvote warmup
    """
    for name, module in commands.modules().items():
        if hasattr(module, "warm_up"):
            start = time.perf_counter()
            module.warm_up()
            output.note(f"{name}: ready after {time.perf_counter() - start:.1f} s")
