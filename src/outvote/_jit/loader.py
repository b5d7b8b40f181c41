"""This module puts machine code into the process, and makes its entry points callable."""

import ctypes
import functools
import importlib
import pickle
import threading
from collections.abc import Callable
from typing import Any, NamedTuple

from outvote._jit import elf

ENTRY = ".entry"  # follows a kernel's symbol in that of its entry point
# Code names a Python object as "outvote:module:name", and one signature of a stage as "outvote:module:name:index".
LINK = "outvote:"
# The address of this symbol is the size of an object's header, which is larger in Python without the GIL.
HEADER = "outvote.header"
FASTCALL_WITH_KEYWORDS = 0x80 | 0x02

# Whoever compiles or loads holds this.
lock = threading.RLock()
_addresses: dict[str, int] = {}


class Code(NamedTuple):
    """An object file defines `symbol`. Besides its `links`, it may use only the C library and Python's API."""

    symbol: str
    object_file: elf.Image | bytes
    links: tuple[str, ...]


class _MethodDefinition(ctypes.Structure):
    _fields_ = [("name", ctypes.c_char_p), ("code", ctypes.c_void_p), ("flags", ctypes.c_int), ("doc", ctypes.c_char_p)]


_new_function = ctypes.PYFUNCTYPE(ctypes.py_object, ctypes.c_void_p, ctypes.py_object, ctypes.c_void_p)(
    ("PyCFunction_NewEx", ctypes.pythonapi)
)


def load(code: Code) -> int:
    """Load code, with the stages that it calls, and return the address of its symbol."""
    with lock:
        if code.symbol not in _addresses:
            links = {link: _resolve(link) for link in code.links} | {HEADER: object.__basicsize__}
            if isinstance(code.object_file, elf.Image):
                _addresses.update(elf.place(code.object_file, links))
            else:
                from outvote._jit import mcjit

                _addresses.update(mcjit.place(code.object_file, links, [code.symbol, code.symbol + ENTRY]))
        return _addresses[code.symbol]


def entry_point(code: Code, name: str, otherwise: Callable[..., Any]) -> Callable[..., Any]:
    """Return a built-in function that runs a kernel. It passes arguments that do not match on to `otherwise`."""
    with lock:
        load(code)
        definition = _MethodDefinition(name.encode(), _addresses[code.symbol + ENTRY], FASTCALL_WITH_KEYWORDS)
        # The function keeps only a pointer to it, and the garbage collector follows that even while Python exits.
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(definition))
        return _new_function(ctypes.addressof(definition), otherwise, None)


def link_to(value: Any) -> str:
    """Return the symbol by which code refers to a class or a function at the top of a module."""
    return f"{LINK}{value.__module__}:{value.__name__}"


def raise_pickled(address: int, size: int) -> None:
    """Raise what a kernel has reported, such as an index out of bounds. Entry points call this."""
    kind, arguments, _ = pickle.loads(ctypes.string_at(address, size))
    raise kind(*arguments)


@functools.cache
def _resolve(link: str) -> int:
    _, module, name, *index = link.split(":")
    value = getattr(importlib.import_module(module), name)
    return load(value.code(int(index[0]))) if index else id(value)
