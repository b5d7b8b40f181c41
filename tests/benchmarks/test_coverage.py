"""Whatever is added to the product gets a benchmark."""

import re
from pathlib import Path

from outvote.cli import commands

BENCHMARKS = Path(__file__).parents[2] / "benchmarks"


def test_every_command_is_timed():
    source = "".join((BENCHMARKS / name).read_text("utf-8") for name in ("suites/commands.py", "startup.py"))
    timed = re.findall(r'(?:case\(|seconds\(|command = |^    )f?"(\w+)', source, re.MULTILINE)
    assert set(commands.names()) - set(timed) == set()
