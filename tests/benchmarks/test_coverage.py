"""Whatever is added to the product gets a benchmark."""

import re
from pathlib import Path

import outvote as ov
from outvote.cli import commands

BENCHMARKS = Path(__file__).parents[2] / "benchmarks"


def test_every_command_is_timed():
    source = "".join((BENCHMARKS / name).read_text("utf-8") for name in ("suites/commands.py", "startup.py"))
    timed = re.findall(r'(?:case\(|seconds\(|command = |^    )f?"(\w+)', source, re.MULTILINE)
    assert set(commands.names()) - set(timed) == set()


def test_every_model_is_timed():
    source = "".join((BENCHMARKS / "suites" / name).read_text("utf-8") for name in ("models.py", "cameras.py"))
    models = [name for name in dir(ov) if name[0].isupper() and "family" in vars(getattr(ov, name))]
    generators = {re.sub(r"(?<!^)([A-Z])", r"_\1", name).lower() for name in models}
    assert len(models) > 20 and generators - set(re.findall(r"\w+", source)) == set()
