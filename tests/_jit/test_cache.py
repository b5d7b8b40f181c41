"""Each of these goes wrong silently with Numba's own cache."""

import os
import subprocess
import sys

import pytest

CALLEE = """
from outvote._jit import subkernel
OFFSET = {offset}

@subkernel
def inner(x):
    return {factor} * x + OFFSET
"""
MAIN = """
import sys
import numpy as np
from outvote._jit import Formula, Variables, kernel
from callee import inner

@kernel
def outer(x: int):
    return inner(x) + 1

def multiplier(factor):
    @kernel
    def multiply(x: int):
        return factor * x
    return multiply

print(outer(10), *(multiplier(int(factor))(7) for factor in sys.argv[1:]))
print(Formula({0: Variables.column(1)[0] ** 2})(np.array([[3.0]]))[0, 0])
"""


class Project:
    def __init__(self, folder):
        self.folder, self.cache = folder, folder / "cache"
        (folder / "main.py").write_text(MAIN)
        self.edit(2, 0)

    def edit(self, factor, offset):
        (self.folder / "callee.py").write_text(CALLEE.format(factor=factor, offset=offset))

    def start(self, *factors):
        environment = os.environ | {"OUTVOTE_CACHE_DIR": str(self.cache)}
        command = [sys.executable, "-B", self.folder / "main.py", *map(str, factors)]
        return subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, text=True)

    def run(self, *factors):
        return self.start(*factors).communicate()[0].split()

    def files(self):
        return {path: path.stat().st_mtime_ns for path in self.cache.iterdir()}


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path)


def test_a_second_run_compiles_nothing_and_an_edited_callee_is_noticed(project):
    assert project.run() == ["21", "9.0"]
    files = project.files()
    assert project.run() == ["21", "9.0"] and project.files() == files
    project.edit(3, 0)
    assert project.run() == ["31", "9.0"]
    project.edit(3, 5)
    assert project.run() == ["36", "9.0"]


def test_damaged_and_exchanged_files_are_compiled_again(project):
    project.run(2)
    first, second, *others = project.files()
    first.write_bytes(second.read_bytes())
    for path in (second, *others):
        path.write_bytes(path.read_bytes()[:-50])
    assert project.run(2) == ["21", "14", "9.0"]


def test_eight_processes_start_at_once_and_their_closures_stay_apart(project):
    processes = [project.start(factor) for factor in range(8)]
    assert [process.communicate()[0].split() for process in processes] == [["21", str(7 * f), "9.0"] for f in range(8)]
    assert project.run(*range(8)) == ["21", *(str(7 * factor) for factor in range(8)), "9.0"]


def test_without_a_writable_folder_it_runs_uncached(project):
    project.cache = project.folder / "main.py" / "cache"  # not even root can create this
    assert project.run() == ["21", "9.0"]


STAGES = """
from outvote._jit import stage

@stage
def double(x: int):
    return 2 * x

@stage
def quadruple(x: int):
    return double(double(x))

@stage
def sextuple(x: int):
    return quadruple(x) + double(x)
"""


def test_stages_find_each_other_whichever_process_compiled_them(project):
    (project.folder / "callee.py").write_text(STAGES)
    (project.folder / "main.py").write_text("import sys, callee; print(getattr(callee, sys.argv[1])(1))")
    assert project.run("quadruple") == ["4"]
    oldest = min(project.files(), key=project.files().get)
    assert project.run("sextuple") == ["6"]
    oldest.unlink()  # so that `double` comes back under another symbol
    assert project.run("sextuple") == ["6"]


REMEMBERING = """
import sys
import numpy as np
from outvote._jit import Formula, Variables

def trace():
    print("traced")
    return Formula({0: Variables.column(1)[0] * float(sys.argv[1])})

print(Formula.remembered(sys.argv[1], trace)(np.array([[3.0]]))[0, 0])
"""


def test_a_remembered_formula_is_traced_once_and_again_if_its_code_is_lost(tmp_path):
    def run(factor):
        environment = os.environ | {"OUTVOTE_CACHE_DIR": str(tmp_path)}
        return subprocess.check_output([sys.executable, "-c", REMEMBERING, factor], env=environment, text=True).split()

    assert [run("2"), run("2"), run("5")] == [["traced", "6.0"], ["6.0"], ["traced", "15.0"]]
    for file in tmp_path.iterdir():
        if b"Packed" in file.read_bytes():  # machine code
            file.unlink()
    assert run("2") == ["traced", "6.0"]


GIVEN = """
import sys
import numpy as np
from outvote._jit import kernel, stage
from outvote._jit.signatures import F64_1D, Given

@stage
def first(values: Given[F64_1D]):
    return values[0]

@kernel
def twice(values: Given[F64_1D]):
    return 2 * first(values)

values = np.arange(1.0, 7.0)
for name in sys.argv[1:]:
    print(*(globals()[name](view) for view in (values, values[::-2], np.broadcast_to(5.0, 3))))
print(len(first.overloads))
"""


def test_given_arrays_compile_once_whoever_calls_first(tmp_path):
    (tmp_path / "given.py").write_text(GIVEN)
    expected = {"first": "1.0 6.0 5.0", "twice": "2.0 12.0 10.0"}
    for cache, order in enumerate([["first", "twice"], ["twice", "first"]]):
        environment = os.environ | {"OUTVOTE_CACHE_DIR": str(tmp_path / str(cache))}
        for names in (order, order, order[::-1]):
            output = subprocess.check_output(
                [sys.executable, tmp_path / "given.py", *names], env=environment, text=True
            )
            assert output.splitlines() == [*map(expected.get, names), "1"]
