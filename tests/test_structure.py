import ast
import gc
import graphlib
import importlib
from pathlib import Path

from numba.core.dispatcher import Dispatcher

import outvote
from outvote._jit.signatures import signatures_of

ROOT = Path(outvote.__file__).parent
FILES = {
    ".".join(path.relative_to(ROOT.parent).with_suffix("").parts).removesuffix(".__init__"): path
    for path in ROOT.rglob("*.py")
}


def imported_by(path):
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.ImportFrom):
            yield from (
                name if (name := f"{node.module}.{alias.name}") in FILES else node.module for alias in node.names
            )


def test_no_files_import_each_other():
    graphlib.TopologicalSorter({name: set(imported_by(path)) & FILES.keys() for name, path in FILES.items()}).prepare()


def test_every_kernel_declares_its_signature():
    for name, path in FILES.items():
        if "outvote._jit" in path.read_text(encoding="utf-8"):
            importlib.import_module(name)
    kernels = [item for item in gc.get_objects() if type(item).__mro__[1:2] == (Dispatcher,)]
    kernels = [one for one in kernels if one.__module__ in FILES and not one.targetoptions["no_cpython_wrapper"]]
    assert len(kernels) > 100
    assert all(signatures_of(kernel.py_func) for kernel in kernels)
