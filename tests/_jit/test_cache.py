"""The cache never gives stale or damaged code, and keeps no more than is used."""

import os
import subprocess
import sys
import time

import pytest

from outvote._jit import store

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
    pytest.importorskip("numba")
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
def double(x: int) -> int:
    return 2 * x

@stage
def quadruple(x: int) -> int:
    return double(double(x))

@stage
def sextuple(x: int) -> int:
    return quadruple(x) + double(x)
"""


def test_stages_find_each_other_whichever_process_compiled_them(project):
    (project.folder / "callee.py").write_text(STAGES)
    (project.folder / "main.py").write_text("import sys, callee; print(getattr(callee, sys.argv[1])(1))")
    assert project.run("quadruple") == ["4"]
    assert project.run("sextuple") == ["6"]
    files = project.files()
    (project.folder / "callee.py").write_text(STAGES.replace("2 * x", "3 * x"))
    assert project.run("sextuple") == ["12"]
    assert len(project.files()) == len(files) + 1  # its callers are not compiled again


STRUCTS = """
from outvote._jit import Struct, kernel, struct

@struct
class Inner(Struct):
    {}: int
    {}: int

@struct
class Outer(Struct):
    inner: Inner

@kernel
def first(outer: Outer):
    return outer.inner.a

print(first(Outer(inner=Inner(a=1, b=2))))
"""


def test_a_changed_layout_of_a_nested_struct_is_noticed(project):
    for order in "ab", "ba":
        (project.folder / "main.py").write_text(STRUCTS.format(*order))
        assert project.run() == ["1"]


REMEMBERING = """
import sys
import numpy as np
from outvote._jit import Formula, Variables

def trace():
    print("traced")
    return Formula({0: Variables.column(1)[0] * float(sys.argv[1])})

print(Formula.remembered("scaled", trace, lambda: sys.argv[1])(np.array([[3.0]]))[0, 0])
"""


def test_a_remembered_formula_is_traced_once_and_again_if_its_code_is_lost(tmp_path):
    def run(factor):
        environment = os.environ | {"OUTVOTE_CACHE_DIR": str(tmp_path)}
        return subprocess.check_output([sys.executable, "-c", REMEMBERING, factor], env=environment, text=True).split()

    assert [run("2"), run("2"), run("5")] == [["traced", "6.0"], ["6.0"], ["traced", "15.0"]]
    for file in tmp_path.iterdir():
        if b"Code" in file.read_bytes():  # machine code
            file.unlink()
    assert run("2") == ["traced", "6.0"]


GIVEN = """
import sys
import numpy as np
from outvote._jit import kernel, stage
from outvote._jit.signatures import F64_1D, Given

@stage
def first(values: Given[F64_1D]) -> float:
    return values[0]

@kernel
def twice(values: Given[F64_1D]):
    return 2 * first(values)

values = np.arange(1.0, 7.0)
for name in sys.argv[1:]:
    print(*(globals()[name](view) for view in (values, values[::-2], np.broadcast_to(5.0, 3))))
"""


def test_given_arrays_compile_once_whoever_calls_first(tmp_path):
    pytest.importorskip("numba")
    (tmp_path / "given.py").write_text(GIVEN)
    expected = {"first": "1.0 6.0 5.0", "twice": "2.0 12.0 10.0"}
    for cache, order in enumerate([["first", "twice"], ["twice", "first"]]):
        environment = os.environ | {"OUTVOTE_CACHE_DIR": str(tmp_path / str(cache))}
        for names in (order, order, order[::-1]):
            output = subprocess.check_output(
                [sys.executable, tmp_path / "given.py", *names], env=environment, text=True
            )
            assert output.splitlines() == [*map(expected.get, names)]
        assert len(list((tmp_path / str(cache)).iterdir())) == 2


def test_another_version_has_other_keys(monkeypatch):
    before = store.key_of("code")
    monkeypatch.setattr(store, "VERSION", "0.0.1")
    monkeypatch.setattr(store, "_toolchain", store._toolchain.__wrapped__)
    assert store.key_of("code") != before


def test_entries_that_nobody_uses_are_evicted_and_other_files_never(tmp_path, monkeypatch):
    monkeypatch.setenv("OUTVOTE_CACHE_DIR", str(tmp_path))
    unused, used, recent, new, users = map(store.key_of, "abcde")
    for key in unused, used, recent:
        store.save(key, "code")
    (tmp_path / users).write_text("Only its name is like that of an entry.")
    for key, days in (unused, 31), (used, 31), (recent, 29), (users, 31):
        os.utime(tmp_path / key, (time.time() - days * 24 * 3600,) * 2)
    assert store.load(used) == "code"
    store._evict.cache_clear()  # as in a new process
    store.save(new, "code")
    assert {path.name for path in tmp_path.iterdir()} == {used, recent, new, users}


def test_without_a_home_a_formula_is_compiled_all_the_same(monkeypatch):
    def nobody(_):
        raise KeyError

    for name in "HOME", "XDG_CACHE_HOME", "OUTVOTE_CACHE_DIR":
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setattr(pytest.importorskip("pwd"), "getpwuid", nobody)
    assert store.cached(store.key_of("homeless"), lambda: "code") == "code"
