"""Both linkers give code that finds its constants, its own functions, the C library and its links."""

import ctypes
import math
import platform
import subprocess
import sys

import pytest
from llvmlite import binding

from outvote._jit import codegen, elf, loader, mcjit
from outvote._jit.targets import host, targets_for

on_x86_linux = pytest.mark.skipif((sys.platform, platform.machine()) != ("linux", "x86_64"), reason="another platform")

IR = """
@table = internal constant [3 x double] [double 1.5, double 2.5, double 4.0]
@"outvote.header" = external global i8
declare double @tgamma(double)

define internal double @inner(double %x) noinline nounwind {
  %y = call double @tgamma(double %x)
  ret double %y
}

define double @NAME(i64 %index) nounwind {
  %place = getelementptr [3 x double], [3 x double]* @table, i64 0, i64 %index
  %x = load double, double* %place
  %y = call double @inner(double %x)
  %header = ptrtoint i8* @"outvote.header" to i64
  %size = uitofp i64 %header to double
  %sum = fadd double %y, %size
  ret double %sum
}
"""


def compiled(name, target):
    return codegen.generate(binding.parse_assembly(IR.replace("NAME", name)), name, target)


def check(address):
    function = ctypes.CFUNCTYPE(ctypes.c_double, ctypes.c_int64)(address)
    expected = [math.gamma(x) + object.__basicsize__ for x in (1.5, 2.5, 4.0)]
    assert [function(index) for index in range(3)] == pytest.approx(expected)


@on_x86_linux
def test_an_image_runs_and_cannot_be_written():
    code = compiled("from_image", host())
    assert isinstance(code.object_file, elf.Image)
    check(address := loader.load(code))
    with open("/proc/self/maps") as maps:
        ranges = [([int(end, 16) for end in line.split()[0].split("-")], line.split()[1]) for line in maps]
    assert [access for (start, end), access in ranges if start <= address < end] == ["r-xp"]


def test_an_object_file_runs(monkeypatch):
    monkeypatch.setattr(elf, "lay_out", lambda _: None)
    check(loader.load(compiled("from_object_file", host())))
    assert mcjit._engine().get_function_address("from_object_file")


@pytest.mark.parametrize("triple", ["aarch64-unknown-linux-gnu", "x86_64-apple-darwin", "x86_64-pc-windows-msvc"])
def test_other_platforms_keep_their_object_files(triple):
    assert isinstance(compiled("elsewhere", targets_for(triple.partition("-")[0], triple)[-1]).object_file, bytes)


def test_the_target_has_only_features_that_llvm_finds_too():
    assert all(binding.get_host_cpu_features()[name] for name in host().features)


def test_python_may_exit_while_a_thread_runs_a_kernel():
    code = """if True:
        import threading, outvote as ov
        data, started = ov.synthetic.line(20_000).data, threading.Event()
        def fit():
            while ov.fit(ov.Line, *data):
                started.set()
        threading.Thread(target=fit, daemon=True).start()
        started.wait()"""
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
