"""The manual's examples run as they stand, and what it names exists."""

import glob
import io
import re
import shlex
import sys
import tomllib
from pathlib import Path

import click
import example_files
import matplotlib
import pytest

from outvote.cli import cluster, commands
from outvote.cli.app import run

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted(ROOT.glob("docs/*.md"))]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text("utf-8"), re.DOTALL | re.MULTILINE)


def console_lines(page):
    lines = "".join(blocks(page, "console")).splitlines()
    return [shlex.split(line.removeprefix("$ "), comments=True) for line in lines]


def outvote_lines(page):
    return [words for words in console_lines(page) if "outvote" in words]


def each_page(has=lambda page: True):
    return pytest.mark.parametrize("page", [page for page in PAGES if has(page)], ids=lambda page: page.name)


@pytest.fixture(autouse=True)
def empty_folder(tmp_path, monkeypatch):
    matplotlib.use("Agg")
    monkeypatch.chdir(tmp_path)


@each_page(lambda page: blocks(page, "python"))
def test_examples_run(page):
    names = {"__name__": "__main__"}
    for block in blocks(page, "python"):
        exec(compile(block, page.name, "exec"), names)


@each_page(outvote_lines)
def test_commands_run(page, monkeypatch):
    """Each finds something, and writes what it names. Threads stand in for a cluster."""
    connect = cluster.connect
    monkeypatch.setattr(cluster, "connect", lambda address, workers: connect(None, workers))
    for words in outvote_lines(page):
        for word in words:
            example_files.make(word.rpartition("=")[2])
        if words[0] == "cat":
            monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(Path(words[1]).read_bytes())))
        typed = words[words.index("outvote") + 1 : words.index(">") if ">" in words else None]
        arguments = [name for word in typed for name in (sorted(glob.glob(word)) if "*" in word else [word])]
        assert run(arguments) == 0, shlex.join(words)
        for option, name in zip(typed, typed[1:], strict=False):
            if option in ("-o", "--plot", "--mask") and name != "-":
                assert glob.glob(name.replace("{}", "*")), shlex.join(words)


def options_of(command):
    inner = command.commands.values() if isinstance(command, click.Group) else ()
    own = {name for parameter in command.params for name in parameter.opts + parameter.secondary_opts}
    return own.union(*map(options_of, inner))


@each_page()
def test_what_is_named_exists(page):
    """These are the commands and options in running text, and all targets of make, extras and scripts."""
    text = page.read_text("utf-8")
    code = "\n".join([*re.findall(r"(?<!`)`([^`\n]+)`", text), *map(" ".join, console_lines(page))])

    def named(pattern):
        return set(re.findall(pattern, code, re.MULTILINE))

    assert named(r"^outvote ([a-z]+)") <= set(commands.names())
    known = {"--help"}.union(*(options_of(commands.module(name).command) for name in commands.names()))
    if page.name in ("benchmarks.md", "figures.md"):
        known.update(*(re.findall(r'"(--[a-z-]+)"', path.read_text("utf-8")) for path in ROOT.glob("benchmarks/*.py")))
    assert named(r"^(--[a-z-]+)") <= known
    assert named(r"\bmake ([a-z-]+)") <= set(re.findall(r"^([a-z-]+):", (ROOT / "Makefile").read_text(), re.MULTILINE))
    extras = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["optional-dependencies"]
    assert named(r"(?:\.|outvote)\[(\w+)\]") <= set(extras)
    assert [path for path in named(r"((?:benchmarks|examples|tests|\.ci)/[\w/.]+)") if not (ROOT / path).exists()] == []
